//! `read TYPE ENCODING ITEM`: the crate's estimates from the frame on standard input. A delta is
//! taken to have the default parameters.

use std::io::Read;

use asap_sketchlib::message_pack_format::portable::kll::KllProtoItems;
use asap_sketchlib::proto::sketchlib::SketchEnvelope;
use asap_sketchlib::{
    CountMinSketch, CountSketch, DdSketch, HllSketch, HllVariant, KllSketchData, MessagePackCodec,
    KLL,
};
use prost::Message;

use crate::{SketchState, QUANTILES};

fn state_of(frame: &[u8]) -> SketchState {
    SketchEnvelope::decode(frame).unwrap().sketch_state.unwrap()
}

/// `$open` makes a sketch of a full protobuf frame's `$state`, and `$unpack` of a MessagePack one.
macro_rules! decode {
    ($frame:ident, $encoding:ident, $empty:expr, $unpack:expr, $state:pat => $open:expr) => {{
        let mut sketch = $empty;
        match $encoding {
            "PROTO_DELTA" => sketch.apply_delta_bytes(&$frame).unwrap(),
            "MSGPACK_DELTA" => sketch.apply_delta_msgpack_bytes(&$frame).unwrap(),
            "MSGPACK" => sketch = $unpack(&$frame).unwrap(),
            _ => match state_of(&$frame) {
                $state => sketch = $open,
                _ => panic!("the frame holds another type"),
            },
        }
        sketch
    }};
}

fn rows_of(cells: &[i64], width: u32) -> Vec<Vec<f64>> {
    cells.chunks(width as usize).map(|row| row.iter().map(|&cell| cell as f64).collect()).collect()
}

fn kll(frame: &[u8], encoding: &str) -> KLL<f64> {
    if encoding == "MSGPACK" {
        let packed = KllSketchData::from_msgpack(frame).unwrap();
        return rmp_serde::from_slice(&packed.sketch_bytes).unwrap();
    }
    let SketchState::Kll(state) = state_of(frame) else { panic!("the frame holds another type") };
    let found = KllProtoItems::from_state(&state).unwrap();
    // The constructor takes the levels in the opposite order.
    let levels = || found.levels.windows(2).rev().map(|ends| &found.items[ends[0]..ends[1]]);
    let items: Vec<f64> = levels().flatten().copied().collect();
    let ends: Vec<usize> = found.levels.iter().rev().map(|end| items.len() - end).collect();
    KLL::from_portable_state(state.k as usize, &items, &ends, found.num_levels).unwrap()
}

pub fn estimates(kind: &str, encoding: &str, item: &str) -> Vec<f64> {
    let mut frame = Vec::new();
    std::io::stdin().read_to_end(&mut frame).unwrap();
    match kind {
        "ddsketch" => {
            let sketch = decode!(frame, encoding, DdSketch::new(0.01), DdSketch::from_msgpack,
                SketchState::Ddsketch(s) => DdSketch::from_raw(s.alpha, s.store_counts, s.store_offset));
            QUANTILES.map(|q| sketch.quantile(q).unwrap()).into()
        }
        "kll" => QUANTILES.map(|q| kll(&frame, encoding).quantile(q)).into(),
        "hll" => {
            let variant = HllVariant::Regular;
            vec![decode!(frame, encoding, HllSketch::new(variant, 12), rmp_serde::from_slice,
                SketchState::Hll(s) => HllSketch::from_raw(variant, s.precision, s.registers, 0.0, 0.0, 0.0))
            .estimate()]
        }
        "countsketch" => {
            vec![decode!(frame, encoding, CountSketch::new(4, 2048), CountSketch::from_msgpack,
                SketchState::CountSketch(s) => CountSketch::from_legacy_matrix(
                    rows_of(&s.counts_int, s.cols), s.rows as usize, s.cols as usize))
            .estimate(item)]
        }
        "countminsketch" => {
            vec![decode!(frame, encoding, CountMinSketch::new(4, 2048), CountMinSketch::from_msgpack,
                SketchState::CountMin(s) => CountMinSketch::from_legacy_matrix(
                    rows_of(&s.counts_int, s.cols), s.rows as usize, s.cols as usize))
            .estimate(item)]
        }
        _ => panic!("there is no type {kind}"),
    }
}
