#!/usr/bin/env bash
# For an example's script, which sets `here` and sources this: starts and stops weirs, with their logs in `folder`.
weir=${WEIR:-${here:?}/../../build/weir}
folder=$(mktemp -d)
declare -A running

# start NAME [CONFIGURATION]: runs NAME.yaml, or CONFIGURATION.yaml, and waits until it listens.
start() {
    : >"$folder/$1.log"
    "$weir" --config "$here/${2:-$1}.yaml" --num-cores 1 --http-admin-bind off 2>>"$folder/$1.log" &
    running[$1]=$!
    until grep -qw ready "$folder/$1.log"; do
        kill -0 "${running[$1]}" 2>/dev/null || { cat "$folder/$1.log" >&2; exit 1; }
        sleep 0.05
    done
}

stop() {
    local pid=${running[$1]}
    unset "running[$1]"
    kill "$pid" && wait "$pid"
}

clean_up() {
    for name in "${!running[@]}"; do stop "$name" 2>/dev/null || true; done
    rm -rf "$folder"
}
trap clean_up EXIT
