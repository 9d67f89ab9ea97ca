#!/usr/bin/env bash
# Shows, from outside the checkout, that each way of getting stuckdump names a hang: the archive in dist/,
# go install, the library, and the contrib modules. What it installs is HEAD, not the working tree, and
# it needs the history back to the commit that the contrib modules require.
# Usage: dev/scripts/check-install.sh [CONTRIB...]    The default is every contrib module.
set -euo pipefail
cd "$(dirname "$0")/../.."

checkout=$PWD
module=$(go list -m)
dist=$(cd "${DIST:-dist}" && pwd)
contribs=("$@")
[ $# -gt 0 ] || contribs=($(git ls-tree -r --name-only HEAD contrib | sed -n 's|^contrib/\([^/]*\)/go.mod$|\1|p'))
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
	echo "check-install: $*" >&2
	exit 1
}

# names_the_hang STATUS COMMAND... wants that exit status, and the kind and the site in the output.
names_the_hang() {
	local want=$1 status=0 output
	shift
	output=$("$@" 2>&1) || status=$?
	[[ $status == "$want" && $output == *net-read* && $output == *main.syncInvoices* ]] ||
		fail "$* exited with $status, want $want and the hang named:"$'\n'"$output"
}

# new_module NAME enters an empty module.
new_module() {
	mkdir "$work/$1"
	cd "$work/$1"
	go mod init "example.com/$1" 2>/dev/null
}

# A bare copy of HEAD stands in for the project's host. Git may use no other transport, and nothing here
# changes the user's configuration or module cache, which only serves as the first proxy.
git init -q --bare "$work/origin.git"
git -C "$work/origin.git" fetch -q --update-shallow "$checkout" HEAD:refs/heads/main
git -C "$work/origin.git" symbolic-ref HEAD refs/heads/main
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0="url.file://$work/origin.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module"
proxies=$(go env GOPROXY)
GOPROXY="file://$(go env GOMODCACHE)/cache/download,${proxies%,direct}"
export GOPROXY GOPRIVATE=${module%/*} GOMODCACHE=$work/modules GOBIN=$work/bin GOWORK=off
export GOFLAGS="-modcacherw -trimpath" CGO_ENABLED=0
cp testdata/corpus/http1-headers/debug2.txt "$work/dump.txt"
! git show HEAD:go.mod | grep -q '^replace' || fail "the root go.mod has a replace, which go install refuses"

echo "== the archive"
cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum -c checksums.txt; else shasum -a 256 -c checksums.txt; fi
cd "$work"
tar -xzf "$dist/stuckdump_$(go env GOOS)_$(go env GOARCH).tar.gz"
./stuckdump --version
names_the_hang 1 ./stuckdump dump.txt --format json

echo "== go install $module/cmd/stuckdump@latest"
go install "$module/cmd/stuckdump@latest"
bin/stuckdump --version
names_the_hang 1 bin/stuckdump dump.txt --format json

echo "== go get $module/watchdog"
new_module library
cp "$checkout"/dev/scripts/testdata/{job.go,library/main.go} .
go get "$module/watchdog"
go build -o program .
names_the_hang 0 ./program

echo "== what watchdog links"
# Listing what is allowed also catches the scheduler, driver or terminal library that nobody thought of.
allowed="^($module|github.com/google/pprof|github.com/klauspost/compress|github.com/maruel/panicparse/v2|go.uber.org/(zap|multierr)|golang.org/x/(arch|sys|text))$"
linked=$(go version -m program | awk '$1 == "dep" { print $2 }')
echo "$linked"
grep -qx "$module" <<<"$linked" || fail "the program's modules could not be listed"
! grep -Ev "$allowed" <<<"$linked" || fail "a program that imports only watchdog links the modules above"

for name in "${contribs[@]}"; do
	echo "== go get $module/contrib/$name"
	new_module "$name"
	stale="contrib/$name does not work with the version of $module that it requires; run dev/scripts/pin-contrib.sh and commit"
	go get "$module/contrib/$name" || fail "$stale"
	go build "$module/contrib/$name" || fail "$stale"
	if [ -d "$checkout/dev/scripts/testdata/$name" ]; then
		cp "$checkout"/dev/scripts/testdata/{job.go,"$name"/main.go} .
		go build -o program .
		names_the_hang 0 ./program
	fi
done
echo "every way of installing works"
