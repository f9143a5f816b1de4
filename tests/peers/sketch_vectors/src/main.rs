//! Prints what the crate `asap_sketchlib` makes of seeded inputs, for tests/unit/sketch/test_parity.c.
//!
//!     cargo run -- 100 1 > ../../fixtures/sketch-vectors.json    # cases, seed
//!
//! For a longer comparison, write more cases elsewhere and name that file in WEIR_SKETCH_VECTORS.
//! tests/e2e/test_sketches.py has it read weir's frames, if WEIR_SKETCH_PEER names this program.

mod read;

use asap_sketchlib::proto::sketchlib as wire;
use asap_sketchlib::{
    CountMinSketch, CountSketch, DdSketch, HllSketch, HllVariant, KllSketchData, MessagePackCodec,
    KLL,
};
use prost::Message;
use serde_json::{json, Value};
use sha2::{Digest, Sha256};
use wire::sketch_envelope::SketchState;

const QUANTILES: [f64; 6] = [0.0, 0.25, 0.5, 0.9, 0.99, 1.0];
const KEYS: [&str; 4] = ["item-0", "item-1", "item-7", "never"];

/// SplitMix64, as in src/base/random.h.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e3779b97f4a7c15);
        let x = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58476d1ce4e5b9);
        let x = (x ^ x >> 27).wrapping_mul(0x94d049bb133111eb);
        x ^ x >> 31
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.next() as usize % choices.len()]
    }
}

/// The test makes the same numbers and items from the same draws, with no call to libm.
struct Input {
    seed: u64,
    count: usize,
}

impl Input {
    fn draws(&self) -> impl Iterator<Item = u64> {
        let mut random = Random(self.seed);
        (0..self.count).map(move |_| random.next())
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        self.draws().map(|x| ((x >> 44) + 1) as f64 / (1u64 << (x & 31)) as f64)
    }

    fn items(&self) -> impl Iterator<Item = String> {
        self.draws().map(|x| format!("item-{}", x >> 48 >> (x & 15)))
    }
}

fn describe(frame: Vec<u8>) -> Value {
    let hex = |bytes: &[u8]| bytes.iter().map(|b| format!("{b:02x}")).collect::<String>();
    match frame.len() {
        len @ ..=100 => json!({"len": len, "hex": hex(&frame)}),
        len => json!({"len": len, "sha256": hex(&Sha256::digest(&frame))}),
    }
}

/// `rest` is the full MessagePack frame, then the two deltas if the type has them.
fn frames(state: SketchState, rest: Vec<Vec<u8>>) -> Value {
    let mut envelope = wire::SketchEnvelope::default();
    envelope.format_version = 1;
    envelope.sketch_state = Some(state);
    let names = ["proto_full", "msgpack_full", "proto_delta", "msgpack_delta"].map(String::from);
    let all = [envelope.encode_to_vec()].into_iter().chain(rest).map(describe);
    Value::Object(names.into_iter().zip(all).collect())
}

fn ddsketch(random: &mut Random, input: &Input, threshold: u64) -> Value {
    let alpha = random.pick(&[0.001, 0.005, 0.01, 0.02, 0.1, 0.5]);
    let (mut sketch, empty) = (DdSketch::new(alpha), DdSketch::new(alpha));
    input.numbers().for_each(|value| sketch.update(value));
    let mut state = wire::DdSketchState::default();
    state.alpha = sketch.wire_alpha();
    state.store_offset = sketch.store_offset;
    state.store_counts.clone_from(&sketch.store_counts);
    json!({
        "type": "ddsketch",
        "params": {"relative_accuracy": alpha},
        "estimates": {"quantiles_0_3_0": QUANTILES.map(|q| sketch.quantile(q))},
        "frames": frames(SketchState::Ddsketch(state), vec![
            sketch.to_msgpack().unwrap(),
            sketch.compute_delta(&empty, threshold),
            sketch.compute_delta_msgpack(&empty, threshold),
        ]),
    })
}

fn kll(random: &mut Random, input: &Input, _: u64) -> Value {
    let (k, coin_seed) = (random.pick(&[8u16, 9, 33, 200, 1001]), random.next());
    let mut sketch = KLL::<f64>::init_kll_with_seed(k.into(), coin_seed);
    input.numbers().for_each(|value| sketch.update(&value));
    let mut coin = wire::CoinState::default();
    (coin.state, coin.bit_cache, coin.remaining_bits) = sketch.wire_coin();
    let mut state = wire::KllState::default();
    (state.k, state.m, state.coin) = (sketch.wire_k(), sketch.wire_m(), Some(coin));
    (state.num_levels, state.levels) = (sketch.wire_num_levels(), sketch.wire_levels());
    state.items = sketch.wire_items();
    let packed = KllSketchData { k, sketch_bytes: rmp_serde::to_vec(&sketch).unwrap() };
    json!({
        "type": "kll",
        "params": {"k": k, "rng_state": coin_seed},
        "estimates": {"weight": sketch.count(), "quantiles": QUANTILES.map(|q| sketch.quantile(q))},
        "frames": frames(SketchState::Kll(state), vec![packed.to_msgpack().unwrap()]),
    })
}

fn hll(random: &mut Random, input: &Input, threshold: u64) -> Value {
    let precision = random.pick(&[4, 5, 9, 12, 14, 18]);
    let [mut sketch, empty] = [(); 2].map(|_| HllSketch::new(HllVariant::Regular, precision));
    input.numbers().for_each(|value| sketch.update(&value.to_le_bytes()));
    let mut state = wire::HyperLogLogState::default();
    (state.variant, state.precision) = (sketch.wire_proto_variant(), precision);
    state.registers.clone_from(&sketch.registers);
    json!({
        "type": "hll",
        "params": {"precision": precision},
        "estimates": {"cardinality": sketch.estimate()},
        "frames": frames(SketchState::Hll(state), vec![
            rmp_serde::to_vec(&sketch).unwrap(),
            sketch.compute_delta(&empty, threshold),
            sketch.compute_delta_msgpack(&empty, threshold),
        ]),
    })
}

fn per_row(rows: &[Vec<f64>], term: fn(f64) -> f64) -> Vec<f64> {
    rows.iter().map(|row| row.iter().fold(0.0, |total, &cell| total + term(cell))).collect()
}

/// The two counting sketches have the same methods, but no trait that says so.
macro_rules! counting {
    ($name:ident, $sketch:ty, $state:ty, $variant:path, $complete:expr) => {
        fn $name(random: &mut Random, input: &Input, threshold: u64) -> Value {
            let (depth, width) = random.pick(&[(1, 2), (3, 8), (4, 2048), (5, 4096), (8, 256)]);
            let [mut sketch, empty] = [(); 2].map(|_| <$sketch>::new(depth, width));
            input.items().for_each(|item| sketch.update(&item, 1.0));
            let mut state = <$state>::default();
            let rows: Vec<Vec<f64>> = $complete(&sketch, &mut state);
            (state.rows, state.cols) = (depth as u32, width as u32);
            state.counter_type = wire::CounterType::Int64.into();
            state.counts_int = rows.iter().flatten().map(|&cell| cell as i64).collect();
            state.l2 = per_row(&rows, |cell| cell * cell);
            json!({
                "type": stringify!($name),
                "params": {"depth": depth, "width": width},
                "keys": KEYS,
                "estimates": {"counts": KEYS.map(|key| sketch.estimate(key))},
                "frames": frames($variant(state), vec![
                    sketch.to_msgpack().unwrap(),
                    sketch.compute_delta(&empty, threshold as f64).unwrap(),
                    sketch.compute_delta_msgpack(&empty, threshold as f64).unwrap(),
                ]),
            })
        }
    };
}

counting!(countsketch, CountSketch, wire::CountSketchState, SketchState::CountSketch,
    |sketch: &CountSketch, _| sketch.matrix.clone());
counting!(countminsketch, CountMinSketch, wire::CountMinState, SketchState::CountMin,
    |sketch: &CountMinSketch, state: &mut wire::CountMinState| {
        state.l1 = per_row(&sketch.sketch(), |cell| cell);
        sketch.sketch()
    });

fn main() {
    if let [_, "read", kind, encoding, item] =
        std::env::args().collect::<Vec<_>>().iter().map(String::as_str).collect::<Vec<_>>()[..]
    {
        return println!("{}", json!(read::estimates(kind, encoding, item)));
    }
    let numbers: Vec<u64> = std::env::args().skip(1).filter_map(|arg| arg.parse().ok()).collect();
    let [count, seed] = numbers[..] else { panic!("usage: weir-sketch-vectors CASES SEED") };
    let mut random = Random(seed);
    let makers = [ddsketch, kll, hll, countsketch, countminsketch];
    let lines: Vec<String> = (0..count as usize)
        .map(|i| {
            let input = Input { seed: random.next(), count: random.pick(&[1, 9, 201, 3000, 20000]) };
            let threshold = random.pick(&[0, 0, 2, 5]);
            let mut case = makers[i % makers.len()](&mut random, &input, threshold);
            case["name"] = format!("case-{i}").into();
            case["threshold"] = threshold.into();
            case["input"] = json!({"rule": "seeded", "seed": input.seed, "count": input.count});
            case.to_string()
        })
        .collect();
    println!("{{\"cases\": [\n{}\n]}}", lines.join(",\n"));
}
