// Package indexpb holds the protobuf messages of Lance's vector indexes. Run `make generate` after a change.
package indexpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative index.proto
