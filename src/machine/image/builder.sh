#!/bin/bash
# SPDX-License-Identifier: LGPL-2.1-or-later
# Pulls and builds an image inside a throwaway sandbox, with skopeo and buildah. croft-machined runs
# it there as root, once for each verb:
#
#   login               reads an auth.json
#   resolve REF         finds a registry's image, without its layers
#   context             reads a tar, perhaps compressed, or a bare Dockerfile
#   images              reads {NAME: ID}, Croft's own images that a Dockerfile may name. One whose ID
#                       is a digest was pulled, and is fetched from its registry
#   build [FLAG...]     builds the context, or fails with {"need": NAME}
#   add NAME ID CONFIG  reads the root of the image that is needed, as a tar
#   send N              writes the image as an OCI archive, without its first N layers
#   tidy                leaves only the cache of steps on the disk
#
# Standard error is the log. Standard output has JSON lines: progress, and then a result or an error.
# Those of "send" go to standard error, after a record separator.
# A guest may be emulated, so this starts few programs.
# shellcheck disable=SC2016
set -euo pipefail
export LC_ALL=C

readonly DOCKERFILE_BYTES_MAX=$((16 << 20)) CACHE_BYTES_MAX=$((8 << 30)) CACHE_IMAGES_MAX=500
readonly STALL_SECONDS_MAX=300 RETRIES=2
# In memory; on the disk until "tidy"; and kept for the next build.
readonly RUN=/run/builder WORK=/var/tmp/builder KEPT=/var/lib/builder
readonly STORAGE=/var/lib/containers/storage LAYOUT=$WORK/layout BLOBS=$WORK/layout/blobs/sha256
readonly GUEST_CA=/usr/local/share/ca-certificates/croft.crt
export REGISTRY_AUTH_FILE=$RUN/auth.json TMPDIR=$KEPT/tmp
# These halve skopeo's start: it would read each authority again from a file of its own.
export GOGC=400 SSL_CERT_DIR=/nonexistent

# Errors come from skopeo and buildah as text alone.
readonly EXPLAIN='
def cause($name):
    if test("no space left on device"; "i") then
        ["disk_full", "The disk of the build is full: ask for a larger one"]
    elif $name == "" then null
    elif test("digest did not match|digest mismatch|does not match.* digest"; "i") then
        ["unavailable", "The registry sent \($name) with a wrong digest"]
    elif test("no image found in (image index|manifest list)") then
        ["invalid_request", "There is no linux/amd64 in \($name)"]
    elif test("invalid username/password|unable to retrieve auth token") then
        ["forbidden", "The registry of \($name) refused the login: see \"croft registry login\""]
    elif test("unauthorized|authentication required|denied(: |$)|403 Forbidden"; "i") then
        ["forbidden", "\($name) needs a login, or does not exist: see \"croft registry login\""]
    elif test("manifest unknown|name unknown|(repository|artifact).* not found|StatusCode: 404") then
        ["not_found", "The registry has no image \($name)"]
    elif test("toomanyrequests|too many requests"; "i") then
        ["unavailable", "The registry of \($name) limits pulls: wait, or log in"]
    elif test("x509: |tls: |HTTP response to HTTPS") then
        ["unavailable", "The registry of \($name) has no certificate that is trusted here"]
    elif test("dial tcp|proxyconnect|pinging container registry|unexpected HTTP status") then
        ["unavailable", "The registry of \($name) cannot be reached: check its name, and the egress"]
    elif test("unexpected EOF|connection reset|: EOF") then
        ["unavailable", "The connection was cut while \($name) was being fetched"]
    else null end;
def explain($name; $code):
    (cause($name) // [$code, null]) as [$code, $cause]
    | (capture("level=fatal msg=(?<text>\".*\")").text | fromjson?) // rtrimstr("\n")
    | sub("^(Error parsing image name \\S+|creating build container): "; "")
    | {error: $code, message: (if $cause then "\($cause) (\(.[-600:]))" else .[-1500:] end)};
'

# Reads the output of buildah, and then its exit status. It logs the first, and reports steps.
readonly FOLLOW='
def failure($status):
    (.tail | map(contains("Error: ")) | rindex(true)) as $last
    | (.tail | join("\n")) as $all
    | (.tail[$last:] | join("\n")) as $error
    | ($error | capture("while running runtime: (?<how>.*)").how // null) as $how
    | if $all | test("no space left on device"; "i") then $all | explain(""; null)
      elif $last == null then
        {error: "internal", message: "buildah ended with status \($status): it may need more memory"}
      elif $how then
        ($all | sub("\n?Error: building at STEP(.|\n)*"; "")) as $output
        | {error: "invalid_request", keepCache: true, message:
           ("The step failed with \($how)" + if $output == "" then "" else ":\n\($output[-1500:])" end)}
      else
        $error | sub("^Error: "; "")
        | (capture("docker://(?<name>[^ ]+): ").name
           // if test("creating build container|(reading|writing) blob") then "an image" else "" end) as $name
        | explain($name; "invalid_request") + {keepCache: true}
      end + if .step then {step} else {} end;
foreach inputs as $line ({tail: []};
    .report = null
    | if $line | startswith("\u001eexit ") then
        .report = if $line == "\u001eexit 0" then null else failure($line[6:]) end
      elif $line == "" then .
      else
        ($line + "\n" | stderr | empty),
        ((if $line[:24] | contains("STEP ") then $line else "" end
          | select(. != "")
          | capture("^(?<stage>\\[\\d+/\\d+\\] )?STEP (?<n>\\d+)(/(?<of>\\d+))?: (?<text>.{0,200})")
         ) // null) as $step
        | if $step then
            .step = "\($step.stage // "")\($step.text)" | .tail = []
            | .report = {step, done: (($step.n | tonumber) - 1), unit: "steps"}
                + if $step.of then {total: ($step.of | tonumber)} else {} end
          else .tail = .tail[-29:] + [$line[-1000:]] end
      end;
    .report // empty)
'

# Lists the images that a Dockerfile may name, as {written, name, isStage}. One too many does no harm.
readonly SCAN='
def full_name:
    sub("^index\\.docker\\.io/"; "docker.io/")
    | if test("^([^/]*[.:][^/]*|localhost)/") then . else "docker.io/" + . end
    | sub("^docker\\.io/(?<path>[^/]*)$"; "docker.io/library/\(.path)")
    | if test("[:@][^/]*$") then . else . + ":latest" end;
def expand($values):
    gsub("\\$(\\{(?<long>\\w+)(:?(?<sign>[-+])(?<word>[^}]*))?\\}|(?<short>\\w+))";
        ($values[.long // .short] // "") as $value
        | if .sign == "-" and $value == "" or .sign == "+" and $value != "" then .word else $value end)
    | gsub("[\"\u0027]"; "");
def named_images($given):
    gsub("(?m)^[ \t]*#.*\n"; "") | gsub("[\\\\`][ \t]*\n+"; "")
    | reduce (split("\n")[] | select(test("^\\s*(ARG|FROM)\\s|from="; "i")) | [scan("\\S+")]) as $words (
        {values: {TARGETOS: "linux", TARGETARCH: "amd64", BUILDARCH: "amd64"}, stages: [], found: []};
        ($words[0] | ascii_upcase) as $verb | .values as $values | .stages as $stages
        | def note: expand($values) | select(IN($stages[], "scratch") or test("^\\d*$") | not);
        if $verb == "ARG" then
            reduce ($words[1:][] | capture("^(?<key>\\w+)(=(?<value>.*))?")) as {$key, $value} (.;
                .values as $values | .values[$key] =
                    ($given[$key] // $values[$key] // ($value | values | expand($values)) // null))
        elif $verb == "FROM" then
            ($words[1:] | map(select(startswith("--") | not))) as [$image, $_, $stage]
            | .found += [$image | values | note] | .stages += [$stage | values | ., ascii_downcase]
        else .found += [$words[] | capture("^--(mount=(.*,)?)?from=(?<image>[^,]+)").image | note] end)
    | .stages as $stages
    | [.found | unique[] | {written: ., name: full_name, isStage: IN($stages[])}];
'

prefix=

report() { printf '%s%s\n' "$prefix" "$1" >&3; }

# fail CODE MESSAGE
fail() {
    report "$(jq -nc --arg error "$1" --arg message "$2" '$ARGS.named')"
    exit 1
}

# fail_as_logged CODE [IMAGE]: with what a program wrote to the file "errors".
fail_as_logged() {
    report "$(jq -Rsc --arg code "$1" --arg name "${2-}" "$EXPLAIN"'explain($name; $code)' $RUN/errors)"
    exit 1
}

# Short names mean Docker Hub alone, and a name is never a path in this sandbox.
configure() {
    mkdir -p $RUN $BLOBS "$TMPDIR"
    echo '{}' >"$REGISTRY_AUTH_FILE"
    echo 'unqualified-search-registries = ["docker.io"]' >/etc/containers/registries.conf
    : >/etc/containers/registries.conf.d/shortnames.conf
    printf '%s\n' '[storage]' 'driver = "overlay"' "graphroot = \"$STORAGE\"" \
        'runroot = "/run/containers/storage"' '[storage.options.overlay]' \
        'skip_mount_home = "true"' >/etc/containers/storage.conf
    local any='{"": [{"type": "insecureAcceptAnything"}]}'
    echo "{\"default\": [{\"type\": \"reject\"}],
           \"transports\": {\"docker\": $any, \"containers-storage\": $any}}" >/etc/containers/policy.json
}

verb_login() { cat >"$REGISTRY_AUTH_FILE"; }

verb_images() { cat >$RUN/images; }

# inspect FILE IMAGE [FLAG]
inspect() {
    skopeo --command-timeout=${STALL_SECONDS_MAX}s inspect --raw --retry-times=$RETRIES "${@:3}" \
        "docker://$2" >"$1" 2>$RUN/errors || fail_as_logged unavailable "$reference"
}

# Notes the image for "send", and reports it. Its configuration is in the file "config".
# conclude SOURCE DIGEST NAME LAYERS, where LAYERS is a filter that gives their descriptors.
conclude() {
    local result
    jq -c --arg source "$1" --arg digest "$2" --arg name "$3" --slurpfile manifest $RUN/manifest '
        select((.os // "linux") == "linux" and (.architecture // "amd64") == "amd64")
        | {layers: (.rootfs.diff_ids // []), $digest}, {$source, $name, layers: ('"$4"')}' \
        $RUN/config >$RUN/image || fail invalid_request "The configuration of $3 is malformed"
    read -r result <$RUN/image || fail invalid_request "There is no linux/amd64 in $3"
    report "$result"
}

verb_resolve() {
    local reference=$1 repository=${1%%@*} wanted=$1 digest chosen
    [[ ${repository##*/} != *:* ]] || repository=${repository%:*}
    [[ $reference != *@* ]] || wanted=$repository@${reference#*@}

    report '{"step": "Resolving"}'
    inspect $RUN/manifest "$wanted"
    digest=$(sha256sum <$RUN/manifest) && digest=sha256:${digest%% *}
    [[ $reference != *@sha256:* || $reference == *@"$digest" ]] ||
        fail unavailable "The registry sent $reference with a wrong digest"
    echo "$reference is $digest" >&2

    # Of several variants, the one that runs on the most processors.
    chosen=$(jq -r --arg digest "$digest" 'if .manifests then
            [.manifests[] | select(.platform | . == null or .os == "linux" and .architecture == "amd64")]
            | min_by([.platform == null, .platform.variant]).digest // "none"
        elif .config.mediaType | test("image\\.(config\\.)?v1") then $digest else error end' \
        $RUN/manifest 2>/dev/null) ||
        fail invalid_request "$reference is no container image, or is in Docker's oldest format"
    [[ $chosen != none ]] || fail invalid_request "There is no linux/amd64 in $reference"
    if [[ $chosen != "$digest" ]]; then
        inspect $RUN/manifest "$repository@$chosen"
        [[ sha256:$(sha256sum <$RUN/manifest) == "$chosen  -" ]] ||
            fail unavailable "The registry sent $reference with a wrong digest"
    fi
    inspect $RUN/config "$repository@$chosen" --config
    conclude "docker://$repository@$chosen" "$digest" "$reference" '$manifest[0].layers'
}

# report_bytes STEP DONE TOTAL, where a total of 0 is unknown.
report_bytes() {
    report "{\"step\": \"$1\", \"done\": $(($3 > 0 && $2 > $3 ? $3 : $2)), \"total\": $3, \"unit\": \"bytes\"}"
}

# copy_layers SOURCE NAME STEP TOTAL FLAG: the bytes that skopeo has written are its progress.
copy_layers() {
    local output pid key value written=0 moved=$SECONDS
    report_bytes "$3" 0 "$4"
    exec {output}< <(exec skopeo copy --quiet --retry-times=$RETRIES --remove-signatures "$5" \
        "$1" oci:$LAYOUT 2>$RUN/errors)
    pid=$!
    while read -rt 0.5 -u "$output" || (($? > 128)); do
        while read -r key value; do
            [[ $key == wchar: ]] && ((value > written + 4096)) || continue
            written=$value moved=$SECONDS
            report_bytes "$3" "$value" "$4"
        done 2>/dev/null <"/proc/$pid/io" || true
        ((SECONDS - moved < STALL_SECONDS_MAX)) ||
            fail unavailable "Nothing more of $2 has arrived for $STALL_SECONDS_MAX seconds"
    done
    wait "$pid" || fail_as_logged unavailable "$2"
}

# write_index LAYERS: for those descriptors and the file "config". Lists what it wrote in "files".
write_index() {
    local oci=application/vnd.oci.image config manifest text
    config=$(sha256sum <$RUN/config) && config=${config%% *}
    cp $RUN/config "$BLOBS/$config"
    printf -v text '{"schemaVersion":2,"mediaType":"%s","config":{"mediaType":"%s","digest":"%s","size":%d},"layers":%s}' \
        $oci.manifest.v1+json $oci.config.v1+json "sha256:$config" "$(stat -c %s $RUN/config)" "$1"
    manifest=$(printf %s "$text" | sha256sum) && manifest=${manifest%% *}
    printf %s "$text" >"$BLOBS/$manifest"
    printf '{"schemaVersion":2,"manifests":[{"mediaType":"%s","digest":"%s","size":%d}]}' \
        $oci.manifest.v1+json "sha256:$manifest" ${#text} >$LAYOUT/index.json
    echo '{"imageLayoutVersion":"1.0.0"}' >$LAYOUT/oci-layout
    files=(oci-layout index.json "blobs/sha256/$manifest" "blobs/sha256/$config")
}

verb_send() {
    local source name layers total known wanted blob files
    # A layer can be in an image twice.
    jq -r --argjson n "$1" 'select(.source) | .source, .name, (.layers | tojson,
        (.[$n:] | unique_by(.digest) | map(.size) | add // 0),
        (map(.digest | capture("^sha256:(?<hex>[0-9a-f]{64})$").hex // error)
         | (.[:$n] - .[$n:] | join(" ")), (.[$n:] | unique | join(" "))))' $RUN/image >$RUN/plan ||
        fail invalid_request "The image has a layer that is not named by its SHA-256"
    { read -r source && read -r name && read -r layers && read -r total &&
        read -ra known && read -ra wanted; } <$RUN/plan

    # skopeo leaves out what its destination has a file for.
    for blob in "${known[@]}"; do : >"$BLOBS/$blob"; done
    if ((${#wanted[@]} > 0)) && [[ $source == docker:* ]]; then
        echo "Layers to download: ${#wanted[@]}, with $total bytes" >&2
        copy_layers "$source" "$name" Downloading "$total" --preserve-digests
    elif ((${#wanted[@]} > 0)); then
        echo "Layers to export: ${#wanted[@]}" >&2
        copy_layers "$source" "$name" Exporting 0 --dest-oci-accept-uncompressed-layers
    fi
    write_index "$layers"
    report '{"step": "Storing"}'
    tar -C $LAYOUT --create --blocking-factor=512 "${files[@]}" "${wanted[@]/#/blobs/sha256/}"
}

verb_context() {
    local start='' flags=()
    mkdir -p $WORK/context
    head -c 512 >$RUN/start
    [[ -s $RUN/start ]] || fail invalid_request "The context is empty: send a tar, or a Dockerfile"
    # This succeeds if it meets a NUL, as in every tar's header and in no text.
    if IFS= read -rd '' start <$RUN/start; then flags=(--extract); fi
    case $start in
    $'\x1f\x8b'*) flags=(--extract --gzip) ;;
    BZh[1-9]1AY*) flags=(--extract --bzip2) ;;
    $'\xfd7zXZ') flags=(--extract --xz) ;;
    $'\x28\xb5\x2f\xfd'*) flags=(--extract --zstd) ;;
    esac
    if ((${#flags[@]} == 0)); then
        cat $RUN/start - >$WORK/context/Dockerfile 2>$RUN/errors || fail_as_logged invalid_request
        return
    fi

    # tar accepts an archive that stops between two files, but says where it stopped.
    start=$({ cat $RUN/start - || true; } | tar -C $WORK/context "${flags[@]}" --no-same-owner \
        --warning=no-timestamp --warning=no-unknown-keyword --verbose --block-number 2>$RUN/errors |
        tail -n 1) || start=
    [[ $start != 'block '*': ** Block of NULs **' ]] || return 0
    [[ $(<$RUN/errors) != *'No space left'* ]] || fail_as_logged disk_full
    fail invalid_request "The context is no tar, or is cut short$(sed -n '/./{s/.*/ (&)/p; q}' $RUN/errors)"
}

# find_in_context NAME...: prints the first that is a file there. No link may lead to the login.
find_in_context() {
    local name path
    for name; do
        [[ -f $WORK/context/$name ]] && path=$(realpath -- "$WORK/context/$name") &&
            [[ $path == "$WORK/context/"* ]] && echo "$path" && return
    done
    return 1
}

# prepare_dockerfile [NAME]: copies it, and the list of what to ignore, to where buildah reads them.
prepare_dockerfile() {
    local names=("$@") file ignored plain='1s/^\xef\xbb\xbf//; s/\r$//'
    [[ $1 ]] || names=(Dockerfile dockerfile Containerfile)
    file=$(find_in_context "${names[@]}") || fail invalid_request "The context has no file ${names[0]}"
    (($(stat -c %s "$file") <= DOCKERFILE_BYTES_MAX)) ||
        fail too_large "A Dockerfile may have $((DOCKERFILE_BYTES_MAX >> 20)) MiB"
    # This buildah lacks --link, which only helps BuildKit's cache.
    sed -E "$plain"'; s/^(\s*(COPY|ADD)(\s+--\S+)*)\s+--link(=true|=false)?(\s)/\1\5/I' "$file" \
        >$RUN/Dockerfile
    ignored=$(find_in_context "${names[0]}.dockerignore" .dockerignore .containerignore) ||
        ignored=/dev/null
    sed -E "$plain" "$ignored" >$RUN/ignore
}

# choose_images BUILD-ARG...: drops cached images that the owner has pulled anew or deleted, asks
# for an own one that is missing, and adds to the flags. The file "added" has the last ID of each.
choose_images() {
    local action word
    [[ -e $RUN/images ]] || echo '{}' >$RUN/images
    : >>$KEPT/added
    jq -Rsr --slurpfile images $RUN/images --rawfile added $KEPT/added "$SCAN"'
        ($images[0] | with_entries({key: (.key | select(contains("@") | not) | full_name), value: .}))
            as $own
        | ($added | [split("\n")[] | split(" ") | select(length == 2) | {(.[0]): .[1]}] | add // {})
            as $added
        | named_images($ARGS.positional | map(capture("^ (?<key>[^=]*)=(?<value>.*)"; "p")) | from_entries)[]
        | $own[.name] as $image
        | ($image.value // "-") as $id
        | (select($id != ($added[.name] // "-"))
           | if $id | test("^(-|sha256:)") then "drop \(.name) \($id)"
             else "need \({need: $image.key} | tojson)" end),
          (select((.isStage | not) and (.written | test("^[\\w./:@-]+$")) and .written != .name)
           | "name \(.written)=docker-image://\(.name)")' $RUN/Dockerfile --args "$@" >$RUN/plan
    while read -r action word; do
        case $action in
        drop)
            [[ ! -d $STORAGE ]] || buildah rmi "${word% *}" &>/dev/null </dev/null || true
            echo "$word" >>$KEPT/added
            ;;
        need) report "$word" && exit 1 ;;
        # Or buildah would take any image in its cache whose name ends that way.
        name) flags+=("--build-context=$word") ;;
        esac
    done <$RUN/plan
}

# Wraps crun, to give each step variables and files in /dev that buildah never sees, and so cannot
# put in the image. The step's own variables win.
trust_guest_ca() {
    local folder=/dev/.croft name
    local variables="\"APT_CONFIG=$folder/apt.conf\", \"WGETRC=$folder/wgetrc\""
    mkdir -p $RUN/trust
    cp /etc/ssl/certs/ca-certificates.crt $RUN/trust/ca.crt
    echo "Acquire::https::CaInfo \"$folder/ca.crt\";" >$RUN/trust/apt.conf
    echo "ca_certificate = $folder/ca.crt" >$RUN/trust/wgetrc
    for name in SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO \
        CARGO_HTTP_CAINFO; do
        variables+=", \"$name=$folder/ca.crt\""
    done
    echo ".mounts += [{destination: \"$folder\", source: \"$RUN/trust\", options: [\"bind\", \"ro\"]}]
        | .process.env |= (. + [$variables] | unique_by(split(\"=\")[0]))" >$RUN/trust.jq
    install /dev/stdin $RUN/crun <<END
#!/bin/sh -e
previous=
for word; do
    if [ "\$previous" = --bundle ]; then
        changed=\$(jq -cf $RUN/trust.jq "\$word/config.json")
        printf %s "\$changed" >"\$word/config.json"
    fi
    previous=\$word
done
exec crun "\$@"
END
    flags+=("--runtime=$RUN/crun")
}

verb_build() {
    local word file='' values=() id
    # Docker's format keeps SHELL and ONBUILD, and these are the capabilities that Docker adds.
    local flags=(--format=docker --layers --force-rm --identity-label=false --pull=missing
        --isolation=oci --runtime=crun --network=host --cap-add=AUDIT_WRITE --cap-add=MKNOD
        --cap-add=NET_RAW --cap-add=SYS_CHROOT "--retry=$RETRIES")
    for word; do
        case $word in
        --file=*) file=${word#*=} ;;
        --target=*) flags+=("$word") ;;
        # Without a value, buildah would take one from this script's variables.
        --build-arg=?*=*) flags+=("$word") values+=("${word#*=}") ;;
        --no-cache)
            # Once, or it would drop what "add" has brought since.
            [[ -e $RUN/emptied ]] || rm -rf $STORAGE $KEPT/added "${TMPDIR:?}"/*
            : >$RUN/emptied
            ;;
        *) fail invalid_request "$word is no flag of a build" ;;
        esac
    done
    prepare_dockerfile "$file"
    # With a space before each, which jq then takes for no flag.
    choose_images "${values[@]/#/ }"
    [[ ! -s $GUEST_CA ]] || trust_guest_ca

    rm -f $RUN/id
    {
        buildah build "${flags[@]}" --file=$RUN/Dockerfile --ignorefile=$RUN/ignore \
            --iidfile=$RUN/id $WORK/context </dev/null 2>&1 3>&- && word=0 || word=$?
        printf '\n\x1eexit %d\n' "$word"
    } | jq -Rnc --unbuffered "$EXPLAIN$FOLLOW" >&3
    [[ -s $RUN/id ]] || exit 1

    id=$(<$RUN/id)
    skopeo inspect --raw --config "containers-storage:${id#sha256:}" >$RUN/config 2>$RUN/errors ||
        fail_as_logged internal
    : >$RUN/manifest
    conclude "containers-storage:${id#sha256:}" "$id" "the image" \
        '.rootfs.diff_ids // [] | map({mediaType: "application/vnd.oci.image.layer.v1.tar", digest: ., size: 0})'
}

verb_add() {
    local name layer files
    name=$(jq -nr --arg name "$1" "$SCAN"'$name | full_name')
    echo "Copying the image $1" >&2
    layer=$(tee $WORK/root.tar 2>$RUN/errors | sha256sum) || fail_as_logged internal
    layer=${layer%% *}
    mv $WORK/root.tar "$BLOBS/$layer"
    # With nothing in it that varies, so that steps on the same root stay cached.
    jq -nc --argjson config "$3" --arg layer "sha256:$layer" --arg created 1970-01-01T00:00:00Z '
        {architecture: "amd64", os: "linux", $created, $config, history: [{$created}],
         rootfs: {type: "layers", diff_ids: [$layer]}}' >$RUN/config
    write_index "[{\"mediaType\": \"application/vnd.oci.image.layer.v1.tar\",
        \"digest\": \"sha256:$layer\", \"size\": $(stat -c %s "$BLOBS/$layer")}]"
    skopeo --insecure-policy copy --quiet oci:$LAYOUT "containers-storage:$name" 2>$RUN/errors ||
        fail_as_logged invalid_request "$1"
    rm "$BLOBS/$layer" $LAYOUT/index.json
    echo "$name $2" >>$KEPT/added
}

# Keeps only the steps that led to the last image, if there is one.
shrink_cache() {
    local names kept=croft.invalid/kept:latest
    echo "The cache is over its limit: keeping only this image's last stage" >&2
    rm -rf $KEPT/added "${TMPDIR:?}"/*
    [[ -s $RUN/id ]] || { rm -rf $STORAGE && return; }
    buildah tag "$(<$RUN/id)" $kept
    mapfile -t names < <(buildah images --json | jq -r --arg kept $kept '.[].names[]? | select(. != $kept)')
    ((${#names[@]} == 0)) || buildah rmi "${names[@]}" || true
    buildah rmi --prune
}

verb_tidy() {
    local images=("$STORAGE"/overlay-images/*/) used
    rm -rf $WORK
    used=$(stat -fc '(%b - %f) * %S' /)
    ((used <= CACHE_BYTES_MAX && ${#images[@]} <= CACHE_IMAGES_MAX)) || shrink_cache >/dev/null
    sync
    fstrim / || true
}

if [[ ${1-} == send ]]; then
    exec 3>&2
    prefix=$'\x1e'
else
    exec 3>&1
fi
[[ -d $RUN ]] || configure
"verb_$1" "${@:2}"
