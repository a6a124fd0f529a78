#!/usr/bin/env bash
# The night's checks, within a given time: the comparison and the least budgets over corpora/, each
# against a baseline, then `check`, fuzzing and a soak. Every part runs, whatever the others find.
#
# Usage: ci/nightly.sh [-m MINUTES] [-o REPORTS] [-b BASELINE] [-s I/N] [-u]
#   -m  the time for all of it, the builds included; 60 by default
#   -o  the folder for the reports; target/nightly by default
#   -b  the folder of the baseline; a result that it lacks is added; target/baseline by default
#   -s  do the Ith of N shares; `ci/nightly-merge.sh` joins their reports
#   -u  make tonight's results the baseline
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

declare -i minutes=60 updates=0
declare reports=$root/target/nightly baseline=$root/target/baseline shard=1/1 option
while getopts m:o:b:s:u option; do
    case $option in
    m) [[ $OPTARG =~ ^[1-9][0-9]*$ ]] && minutes=$OPTARG || minutes=0 ;;
    o) reports=$OPTARG ;;
    b) baseline=$OPTARG ;;
    s) shard=$OPTARG ;;
    u) updates=1 ;;
    *) exit 2 ;;
    esac
done
if ((minutes == 0 || OPTIND <= $#)) || [[ ! $shard =~ ^([1-9][0-9]*)/([1-9][0-9]*)$ ]] ||
    ((BASH_REMATCH[1] > BASH_REMATCH[2])); then
    echo "Usage: $0 [-m MINUTES] [-o REPORTS] [-b BASELINE] [-s I/N] [-u]" >&2
    exit 2
fi
declare -ri number=${shard%/*} shards=${shard#*/}
mkdir -p "$reports" "$baseline"
reports=$(realpath "$reports") baseline=$(realpath "$baseline")
enter_scratch_with_unheap
# The baseline knows each trace by the name that it was given.
cd "$root"

# Prints this shard's share of the arguments.
share() {
    local -i index
    for ((index = number; index <= $#; index += shards)); do echo "${!index}"; done
}

# Prints a part of the seconds that are left: 3 gives a third.
part_of_the_rest() {
    local -ri part=$(((minutes * 60 - 5 - SECONDS) / $1))
    echo $((part > 1 ? part : 1))
}

# Usage: against_baseline NAME COMMAND...     Saves NAME.json, and compares it with the baseline's.
against_baseline() {
    local -r name=$1
    local -ri failed_before=$failed
    judge "$name" "${@:2}" --json "$reports/$name.json"
    if [[ -f $baseline/$name.json ]]; then
        judge "$name is no worse" \
            unheap diff "$baseline/$name.json" "$reports/$name.json" --json "$reports/diff-$name.json"
    else
        echo "new     $name has no baseline yet"
    fi
    if ((updates)) || [[ ! -f $baseline/$name.json && $failed == "$failed_before" ]]; then
        cp "$reports/$name.json" "$baseline/" || failed+=1
    fi
}

declare trace name
for trace in $(share corpora/*.uht); do
    name=$(basename "$trace" .uht)
    against_baseline "compare-$name" unheap compare "$trace" --runs 9
    against_baseline "fit-$name" unheap fit "$trace" -b system -b mimalloc -b jemalloc -b arena -b tlsf
done

judge "check" unheap check -b system -b mimalloc -b jemalloc -b arena -b arena:heap=16MiB -b tlsf \
    --time "$(part_of_the_rest 6)s" --save "$reports/findings" --json "$reports/check-$number.json"

declare -a targets
mapfile -t targets < <(share fuzz/fuzz_targets/*.rs | sed 's|.*/||; s|\.rs$||')
# The targets take some minutes to build.
if ((${#targets[@]} > 0 && $(part_of_the_rest 1) > 900)); then
    fuzz() { ci/fuzz.sh "$@" >"$reports/fuzz-$number.log" 2>&1; }
    judge "fuzzing" fuzz "$(part_of_the_rest $((4 * ${#targets[@]})))" "${targets[@]}"
    [[ ! -d fuzz/artifacts ]] || cp -r fuzz/artifacts "$reports/"
else
    echo "skipped fuzzing, which needs 15 minutes to be left"
fi

# A soak that has too little time to judge fails too. Raise -m if it says so.
judge "soak" unheap soak churn spikes paths levels --oom-every 100 --shard "$shard" \
    --time "$(part_of_the_rest 1)s" --json "$reports/soak-$number.json"

"$root/ci/nightly-merge.sh" "$reports"
conclude
