#!/bin/bash
# Redraws the two-moons pictures beside this script. `make figures` runs it.
set -euo pipefail
cd "$(dirname "$0")"
data=../../data/moons
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# draw NAME TITLE OPTIONS...
draw() {
  csvm-train -q "${@:3}" $data.train "$scratch/model"
  accuracy=$(csvm-predict $data.test "$scratch/model" "$scratch/out" | grep -o '[0-9.]*%')
  csvm-plot --title "$2: $accuracy of test rows right" "$scratch/model" $data.train "$1.png"
}

for k in 8 32; do
  draw moons-paper-$k "Paper's form, $k clusters" --paper -k $k
  draw moons-default-$k "Overlapping form, $k clusters" -k $k
done
