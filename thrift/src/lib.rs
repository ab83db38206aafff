//! JStorm's Thrift API: types, a framed async server and a client.
