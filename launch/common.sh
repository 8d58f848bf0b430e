# shellcheck shell=bash
# What the launch scripts share. They set `dry_run` from --dry-run.

dry_run=

fail() {
    echo "$(basename "$0"): error: $*" >&2
    exit 2
}

say() { echo "$*" >&2; }

# Its arguments as words that any POSIX shell reads back unchanged.
quoted() {
    local word mark="'\\''" line=
    for word in "$@"; do
        if [[ $word =~ ^[A-Za-z0-9_./:=,@%+-]+$ ]]; then line+="$word "; else line+="'${word//\'/"$mark"}' "; fi
    done
    printf '%s' "${line% }"
}

# Runs a command, or in a dry run prints it.
act() {
    if [ -n "$dry_run" ]; then quoted "$@" && echo; else "$@"; fi
}

# Prints the comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }
