# SPDX-License-Identifier: LGPL-2.1-or-later
# What every kind of test host is given: Croft's packages, the images and the supplies.
# shellcheck shell=bash disable=SC2034,SC2154

readonly CACHE_DAYS=14 RELEASED_REVISION=e9e0376

# A cluster's hosts go without what is costly, unless CROFT_EXTRAS names it.
is_wanted() { [[ -z $node || ${CROFT_EXTRAS-} == all || ,${CROFT_EXTRAS-}, == *,$1,* ]]; }

tree=$cache/build-$suite-$(digest <<<"$top")
images=(base)
! is_wanted builder || images+=(builder)
[[ -n $minimal ]] || ! is_wanted code || images+=(code)
[[ -z ${CROFT_RELEASED-} ]] || images=(base)
released=$cache/supplies/released-$suite-$RELEASED_REVISION
packages=$tree/packages
[[ -z ${CROFT_RELEASED-} ]] || packages=$released
readonly tree images released packages

# Of an image or a supply; empty where that is its recipe's own.
distribution_of() { [[ $1 != base && $1 != code && $1 != slow-full ]] || echo "${CROFT_DISTRIBUTION-}"; }

# cache_name NAME INPUT...
cache_name() { echo "$1-$(printf %s "$(distribution_of "$1")" | digest "${@:2}" -)"; }

image_archive() {
    local recipes=("$top/images/$1.recipe")
    [[ $1 != code ]] || recipes+=("$top/images/base.recipe")
    echo "$cache/images/$(cache_name "$1" "${recipes[@]}" "$top/images/croft-build-image").tar"
}

# A supply is a folder that tests need from outside the host, such as npm packages. Its script in
# testhost.d/supplies prints the files that it depends on (--inputs), or fills a new folder.
list_supplies() {
    local script supply
    [[ -z $minimal ]] || return 0
    for script in "$parts"/supplies/*; do
        supply=${script##*/}
        [[ $supply != slow-* || ${CROFT_SLOW-} == 1 || ,${CROFT_SLOW-}, == *,${supply#slow-},* ]] ||
            continue
        [[ ! -x $script ]] || echo "$supply"
    done
}

supply_folder() {
    local inputs
    mapfile -t inputs < <("$parts/supplies/$1" --inputs)
    echo "$cache/supplies/$(cache_name "$1" "$parts/supplies/$1" "${inputs[@]}")"
}

# make_supply NAME FOLDER
make_supply() {
    rm -rf --one-file-system "$2.new" && mkdir "$2.new" && "$parts/supplies/$1" "$2.new" &&
        chmod -R go+rX "$2.new" && mv "$2.new" "$2"
}

make_supplies() {
    local supply folder
    for supply in $(list_supplies); do
        # The one that every change to the API makes again.
        [[ $supply != sdk ]] || is_wanted sdk || continue
        folder=$(supply_folder "$supply")
        cached "$folder" "the supply $supply" make_supply "$supply" "$folder" || return
    done
}

build_released() (
    work=$(mktemp -d "${TMPDIR:-/var/tmp}/croft-released.XXXXXX") || exit
    trap 'rm -rf --one-file-system "$work"' EXIT
    git -c safe.directory='*' -C "$top" archive --prefix=checkout/ $RELEASED_REVISION |
        tar -C "$work" -x &&
        "$work/checkout/tools/build-packages" --suite "$suite" --incremental "$work" "$work/packages" &&
        mv "$work/packages" "$released"
)

build_packages() {
    [[ -z ${CROFT_RELEASED-} ]] || cached "$released" "the released version" build_released || return
    timed "Building Croft" logged "$tree.log" flock "$tree.lock" "$top/tools/build-packages" \
        --suite "$suite" --incremental "$tree" "$tree/packages" && touch "$tree"
}

prepare() {
    local image archive job jobs=() failed=0
    mkdir -p "$cache/images" "$cache/supplies"
    prepare_system &
    jobs+=($!)
    for image in "${images[@]}"; do
        archive=$(image_archive "$image")
        cached "$archive" "the $image image" "$top/images/croft-build-image" \
            --distribution="$(distribution_of "$image")" "$top/images/$image.recipe" "$archive" &
        jobs+=($!)
    done
    make_supplies &
    jobs+=($!)
    build_packages || failed=1
    for job in "${jobs[@]}"; do
        wait "$job" || failed=1
    done
    ((failed == 0)) || fail "the build failed"
    finish_system
    # Not by mtime: a root that another run is unpacking has that of its packages.
    find "$cache" "$cache"/{images,supplies} -mindepth 1 -maxdepth 1 -ctime +$CACHE_DAYS \
        \( -name 'build-*' -o -name 'root-*' -o -path "$cache/*/*" \) \
        -exec rm -rf --one-file-system {} +
}
