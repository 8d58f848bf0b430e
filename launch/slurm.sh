#!/usr/bin/env bash
# Runs erc-jax on a Slurm cluster's GPU nodes, which must share the workdir and the caches with this machine.
#
#   launch/slurm.sh COMMAND [OPTION...] [SBATCH_OPTION...] -- ERC_JAX_FLAG...
#
# Commands:
#   prepare   fetches the models and corpora here and now, for nodes with no network
#   run       submits one run over all its nodes. Preempted, it saves, and Slurm queues it again
#   sweep     submits a sweep as a job array, and then a job that makes its tables
#
# Options:
#   --nodes=1  --gpus=1   GPUs a node
#   --parts=4             the jobs of a sweep's array
#   --offline             the jobs use only what prepare has fetched
#   --dry-run             prints the commands, and runs none
# Any other, such as --partition=gpu or --time=4:00:00, goes to sbatch. It runs the erc-jax that is on the PATH.
set -euo pipefail
# shellcheck source=launch/common.sh
. "$(dirname "$0")/common.sh"

command='' nodes=1 gpus=1 parts=4 offline='' options=()
while [ $# -gt 0 ]; do
    case $1 in
        -h | --help) usage && exit ;;
        --nodes=*) nodes=${1#*=} ;;
        --gpus=*) gpus=${1#*=} ;;
        --parts=*) parts=${1#*=} ;;
        --offline) offline='export HF_HUB_OFFLINE=1; ' ;;
        --dry-run) dry_run=1 ;;
        --) shift && break ;;
        --config* | --workdir* | --sweep*) fail "erc-jax's own flags, such as $1, go after --" ;;
        -*) options+=("$1") ;;
        *) [ -z "$command" ] || fail "unexpected $1; write an option as --NAME=VALUE" && command=$1 ;;
    esac
    shift
done
[ $# -gt 0 ] || fail "give erc-jax's flags after -- (see --help)"
[[ "$nodes $gpus $parts" =~ ^[1-9][0-9]*\ [1-9][0-9]*\ [1-9][0-9]*$ ]] || fail "--nodes, --gpus and --parts are whole numbers"
program=$(command -v erc-jax) || fail "erc-jax is not on the PATH; activate its environment"

submit() {
    act sbatch --parsable --job-name=erc-jax --requeue --open-mode=append --ntasks-per-node=1 "${@:2}" \
        ${options[@]+"${options[@]}"} "--wrap=$offline$1"
}

case $command in
    prepare) act "$program" --mode=prepare "$@" ;;
    run)
        say "Your allocation is charged for $nodes × $gpus GPUs from when the job starts."
        # One process a node drives all its GPUs. The port depends on the job, since jobs may share a node.
        # shellcheck disable=SC2016
        first='export FIRST=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1):$((20000 + SLURM_JOB_ID % 10000))'
        # shellcheck disable=SC2016
        task='[ "$SLURM_NTASKS" = 1 ] || export ERC_JAX_HOSTS="$FIRST,$SLURM_NTASKS,$SLURM_PROCID"; exec "$@"'
        submit "$first; $(quoted srun --kill-on-bad-exit=1 sh -c "$task" erc-jax "$program" "$@")" \
            "--nodes=$nodes" "--gpus-per-node=$gpus"
        ;;
    sweep)
        [ "$nodes" = 1 ] || fail "each of a sweep's runs has one node; raise --parts instead"
        say "Your allocation is charged for up to $parts × $gpus GPUs from when the jobs start."
        line=$(quoted srun "$program" --mode=sweep "$@")
        array=$(submit "$line --part=\$SLURM_ARRAY_TASK_ID/$parts" --nodes=1 "--gpus-per-node=$gpus" "--array=0-$((parts - 1))")
        echo "$array"
        [ -z "$dry_run" ] || array=JOB
        submit "$line" --nodes=1 "--dependency=afterok:${array%%;*}" --kill-on-invalid-dep=yes
        ;;
    *) fail "give a command: prepare, run or sweep (see --help)" ;;
esac
