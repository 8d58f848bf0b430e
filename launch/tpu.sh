#!/usr/bin/env bash
# Runs erc-jax on a Cloud TPU VM or pod.
#
#   launch/tpu.sh COMMAND NAME [OPTION...] [-- ERC_JAX_FLAG...]
#
# Commands:
#   create   makes the TPU. Billing starts when it is ready
#   setup    copies this checkout to every worker, and installs it with its own Python
#   run      starts erc-jax on every worker with the flags after --, and returns
#   logs     follows the first worker's log until the run ends, and exits as the run did
#   resume   all of the above, and again after each preemption, until the run ends
#   delete   asks, and then deletes the TPU, which ends its billing
#
# Options:
#   --zone=us-central2-b  --type=v4-8  --runtime=tpu-ubuntu2204-base  --project=ID
#   --spot       cheaper, and may be taken away at any time
#   --queued     waits in Google's queue for capacity; give it to delete too
#   --tries=10   how often resume makes the TPU
#   --yes        delete does not ask
#   --dry-run    prints the commands, and runs none
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=launch/common.sh
. "$here/common.sh"

zone=us-central2-b type=v4-8 runtime=tpu-ubuntu2204-base project='' spot='' queued='' yes='' tries=10 words=()
while [ $# -gt 0 ]; do
    case $1 in
        -h | --help) usage && exit ;;
        --zone=*) zone=${1#*=} ;;
        --type=*) type=${1#*=} ;;
        --runtime=*) runtime=${1#*=} ;;
        --project=*) project=${1#*=} ;;
        --tries=*) tries=${1#*=} ;;
        --spot) spot=1 ;;
        --queued) queued=1 ;;
        --yes) yes=1 ;;
        --dry-run) dry_run=1 ;;
        --) shift && break ;;
        -*) fail "unknown option $1; erc-jax's own flags go after --" ;;
        *) words+=("$1") ;;
    esac
    shift
done
[ ${#words[@]} = 2 ] || fail "give a command and the TPU's name (see --help)"
command=${words[0]} name=${words[1]}
[[ $name =~ ^[a-z][-a-z0-9]*$ ]] || fail "a TPU's name has only lower-case letters, digits and hyphens"
[[ $tries =~ ^[1-9][0-9]*$ ]] || fail "--tries must be a whole number"
where=("--zone=$zone" ${project:+"--project=$project"})
pause=${ERC_JAX_POLL_SECONDS:-30}

tpus() { act gcloud compute tpus "$1" "$2" "$name" "${where[@]}" "${@:3}"; }
on() { tpus tpu-vm ssh "--worker=$1" "--command=$(quoted bash -c "$2")"; }

# Prints a state such as READY or PREEMPTED, or nothing if there is no such TPU. Any other failure is a failure.
state() {
    [ -n "$dry_run" ] || gcloud compute tpus "$1" list "${where[@]}" "--filter=name~(^|/)$name\$" "--format=value($2)"
}

create() {
    say "Billing for the $type starts once it is ready, and lasts until: $0 delete $name ${where[*]}${queued:+ --queued}"
    if [ -z "$queued" ]; then
        tpus tpu-vm create "--accelerator-type=$type" "--version=$runtime" ${spot:+--spot}
        return
    fi
    tpus queued-resources create "--node-id=$name" "--accelerator-type=$type" "--runtime-version=$runtime" ${spot:+--spot}
    while [ -z "$dry_run" ]; do
        now=$(state queued-resources state.state)
        case $now in
            ACTIVE) break ;;
            FAILED | SUSPENDED | '') fail "the queued request is ${now:-gone}" ;;
            *) say "The request is $now." && sleep "$pause" ;;
        esac
    done
}

remove() {
    if [ -n "$queued" ]; then tpus queued-resources delete --force --quiet; else tpus tpu-vm delete --quiet; fi
}

setup() {
    local folder
    folder=$(mktemp -d)
    act tar -czf "$folder/erc_jax.tar.gz" -C "$here/.." --exclude=__pycache__ \
        erc_jax configs pyproject.toml constraints.txt README.md .python-version
    act gcloud compute tpus tpu-vm scp "$folder/erc_jax.tar.gz" "$name:" "${where[@]}" --worker=all
    rm -r "$folder"
    # The image's Python is too old for JAX.
    # shellcheck disable=SC2016
    on all 'set -e; mkdir -p erc_jax; cd erc_jax; tar -xzf ../erc_jax.tar.gz; PATH=$PATH:$HOME/.local/bin
command -v uv >/dev/null || python3 -m pip install -q --user uv
uv venv -q --allow-existing .venv; uv pip install -q --python .venv -c constraints.txt -e ".[tpu]"'
}

run() {
    # shellcheck disable=SC2016
    local job='ERC_JAX_HOSTS=${ERC_JAX_HOSTS:-auto} .venv/bin/erc-jax "$@"; echo $? >status.new; mv status.new status'
    on all "cd erc_jax || exit; exec 9>running; flock -n 9 || { echo 'A run is already going.'; exit; }
rm -f status; setsid $(quoted bash -c "$job" erc-jax "$@") >>log 2>&1 </dev/null &"
}

logs() {
    # shellcheck disable=SC2016
    on 0 'cd erc_jax || exit; tail -n 50 -F log & flock running sleep 2; kill $!; exit "$(cat status || echo 1)"'
}

resume() {
    local status now
    for ((try = 1; try <= tries; try++)); do
        now=$(state tpu-vm state)
        if [ "$now" != READY ]; then
            case $now in
                PREEMPTED | TERMINATED) say "$name is $now, and is made anew." && remove ;;
                '') [ -z "$queued" ] || [ -z "$(state queued-resources state.state)" ] || remove ;;
                *) fail "$name is $now; try again when it is READY" ;;
            esac
            create
        fi
        setup
        run "$@"
        logs && status=0 || status=$?
        [ -n "$dry_run" ] || [ $status = 0 ] || sleep "$pause"
        # 143 is SIGTERM's status and 255 a lost connection's. Any other failure of a TPU that is up would only recur.
        if [ $status = 0 ] || { [ $status != 143 ] && [ $status != 255 ] && [ "$(state tpu-vm state)" = READY ]; }; then
            say "The run has ended. $name is still billed until it is deleted."
            return $status
        fi
    done
    fail "the run has not ended after $tries tries. $name may still be billed"
}

if [ "$command" = run ] || [ "$command" = resume ]; then
    [[ " $* " =~ \ --workdir[=\ ]gs:// ]] || fail "give --workdir=gs://... after --: a TPU's own disk is lost with it"
fi
case $command in
    create | setup | logs) "$command" ;;
    run | resume) "$command" "$@" ;;
    delete)
        if [ -z "$yes$dry_run" ]; then
            read -r -p "Delete $name in $zone, with all that is on its disks? Type its name: " answer || true
            [ "${answer:-}" = "$name" ] || fail "nothing was deleted"
        fi
        remove
        ;;
    *) fail "unknown command $command (see --help)" ;;
esac
