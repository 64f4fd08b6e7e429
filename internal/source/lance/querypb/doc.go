// Package querypb holds Lance's VectorQueryProto. Run `make generate` after a change.
package querypb

//go:generate protoc --go_out=. --go_opt=paths=source_relative query.proto
