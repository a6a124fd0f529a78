#!/usr/bin/env bash
# Builds unheap-VERSION-TARGET.tar.gz, laid out to be unpacked over /usr/local or ~/.local, and
# prints its path.
# Usage: ci/archive.sh [FOLDER]    by default, target/archive
# shellcheck source=ci/common.sh
source "$(dirname "$0")/common.sh"

out=$(realpath -m "${1:-$root/target/archive}")
install_packages gcc libc6-dev make jq
enter_scratch_with_unheap
target=$(rustc --print host-tuple)
name=$(unheap --version | tr ' ' -)-$target
doc=$name/share/doc/unheap

install -D -s "$(command -v unheap)" "$name/bin/unheap"
unheap sdk "$name" >/dev/null
install -D -m 644 -t "$doc" "$root"/{README.md,CHANGELOG.md,LICENSE-MIT,LICENSE-APACHE}
# With the files that its pages link to.
(cd "$root" && cp -r --parents docs {corpora,allocators/arenas,ci/bench}/README.md \
    {harness/record,allocators/backends}/{examples,include} allocators/c/{include,tests/toolkit} \
    "$OLDPWD/$doc")
unheap man "$name/share/man/man1"
unheap completions bash | install -D -m 644 /dev/stdin "$name/share/bash-completion/completions/unheap"
unheap completions zsh | install -D -m 644 /dev/stdin "$name/share/zsh/site-functions/_unheap"
unheap completions fish | install -D -m 644 /dev/stdin "$name/share/fish/vendor_completions.d/unheap.fish"

# The licence files of each crate in the binary, with those of the C sources that it carries.
linked=$(cargo tree --locked --manifest-path "$root/Cargo.toml" --package unheap \
    --edges normal,no-proc-macro --prefix none | cut -d ' ' -f 1,2)
cargo metadata --locked --manifest-path "$root/Cargo.toml" --format-version 1 --filter-platform "$target" |
    jq --raw-output --arg linked "$linked" '.packages[]
        | select(.source and ("\(.name) v\(.version)" | IN($linked | split("\n")[])))
        | [.name + "-" + .version, .manifest_path, ([.license, .repository] + .authors | join("; "))] | @tsv' |
    while IFS=$'\t' read -r crate manifest credit; do
        folder=$PWD/$doc/third-party/$crate
        mkdir -p "$folder"
        echo "$crate: $credit" >>"$doc/third-party/INDEX"
        (cd "$(dirname "$manifest")" &&
            find . -type f -iregex '.*/\(licen[cs]e\|copying\|copyright\|notice\|unlicense\)[^/]*' \
                -exec cp --parents --target-directory "$folder" {} +)
    done
find "$doc/third-party" -type d -empty -delete

mkdir -p "$out"
tar --create --gzip --sort=name --owner=0 --group=0 --mode=u+rw,go=rX --file "$name.tar.gz" "$name"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
mv "$name".tar.gz* "$out"
echo "$out/$name.tar.gz"
