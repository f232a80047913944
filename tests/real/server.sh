# shellcheck shell=bash
# Sourced by checks that need the test suite's Blob server, which unlike Azurite comes with a CA of its own.
# shellcheck source=scripts/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/install.sh"

# start_server [--tls]: sets `endpoint`, `control`, `account`, `key` and `ca_file`. The server ends with this shell.
# shellcheck disable=SC2034 # The variables are for the caller, and `lifeline` only holds the server's input open.
start_server() {
    local pipe lifeline
    need_debian jq jq
    cargo build --quiet --locked --manifest-path "$root/Cargo.toml" --example server
    pipe=$(mktemp -d)/description
    mkfifo "$pipe"
    exec {lifeline}> >(exec "${CARGO_TARGET_DIR:-$root/target}/debug/examples/server" "$@" >"$pipe")
    read -r endpoint control account key ca_file < <(head -n 1 "$pipe" |
        jq -r '[.endpoint, .control, .account, .key, .ca_file] | @tsv') ||
        fail "the server did not start"
    rm -r "${pipe%/*}"
}
