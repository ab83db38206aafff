#!/bin/sh
# Rewrites src/types.rs from storm.thrift. Needs the Thrift 0.22 compiler, on PATH or in $THRIFT.
# Only the structs are generated: the compiler's services block and reject null arguments.
set -eu
cd "$(dirname "$0")"
compiler=${THRIFT:-thrift}
if ! "$compiler" --version | grep -q ' 0\.22\.'; then
    echo "regenerate.sh needs the Thrift 0.22 compiler; set THRIFT to its path" >&2
    exit 1
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed '/regenerate.sh stops at this line/,$d' storm.thrift >"$work/types.thrift"
"$compiler" --gen rs -out "$work" "$work/types.thrift"
# The compiler's readers allocate each list from the length that the sender claims, and panic on a
# union whose only field they do not know.
unknown='thrift::new_protocol_error(ProtocolErrorKind::InvalidData, "a union is of an unknown kind")'
sed -e 's/Vec::with_capacity(list_ident.size as usize)/Vec::new()/' \
    -e "s/Ok(ret.expect(.*/ret.ok_or_else(|| $unknown)/" "$work/types.rs" >src/types.rs
