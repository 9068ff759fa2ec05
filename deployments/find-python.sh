#!/bin/sh
# Print the path of a Python of the given version: find-python.sh VERSION [CANDIDATE]
version=$1

use() {
    [ -n "$1" ] && "$1" -c "
import ensurepip, sys
sys.exit(1) if '%d.%d' % sys.version_info[:2] != '$version' else print(sys.executable)" 2>/dev/null && exit 0
}

use "$2"
use "python$version"
use python3

# uv knows where Pythons are kept, and can fetch one. Without uv, any Python's pip can bring it.
uv=$(command -v uv)
if [ -z "$uv" ]; then
    place=$(mktemp -d)
    trap 'rm -rf "$place"' EXIT
    python3 -m pip install --quiet --retries 0 --timeout 10 --only-binary :all: --target "$place" uv >/dev/null 2>&1
    uv=$place/bin/uv
fi
use "$("$uv" python find --system "$version" 2>/dev/null)"
if UV_HTTP_RETRIES=0 UV_HTTP_TIMEOUT=10 "$uv" python install --no-bin "$version" >/dev/null 2>&1; then
    use "$("$uv" python find --system "$version" 2>/dev/null)"
fi

cat >&2 <<END
siftcast needs Python $version with its venv module, and none was found or could be fetched.
Get it from python.org or your system's packages, or with: uv python install $version
If it is installed but not on PATH, say where: make demo PYTHON=/path/to/python$version
END
exit 1
