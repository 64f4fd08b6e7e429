package session

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"lancegate/internal/execute"
	"lancegate/internal/tabledef"
	"lancegate/internal/write"
)

// maxShards is far beyond any number of gateways.
const maxShards = 1 << 16

func parseShard(into *parsed, value string) (string, error) {
	shard := &into.sharding.Shard
	if strings.TrimSpace(value) == "" {
		shard.Number, shard.Of = 0, 0
		return "", nil
	}
	number, of, _ := strings.Cut(value, "/")
	shard.Number, _ = strconv.Atoi(strings.TrimSpace(number)) // a failure gives a number that is refused below
	shard.Of, _ = strconv.Atoi(strings.TrimSpace(of))
	if shard.Number < 1 || shard.Number > shard.Of || shard.Of > maxShards {
		return "", fmt.Errorf("it must be empty, or i/n for shard i of n, where i counts from 1 and n is at most %d", maxShards)
	}
	return fmt.Sprintf("%d/%d", shard.Number, shard.Of), nil
}

var listedName = regexp.MustCompile(`(?:"[^"]*"|[^,])+`)

func parseShardTables(into *parsed, value string) (string, error) {
	into.sharding.Tables = nil
	for _, item := range listedName.FindAllString(strings.TrimSpace(value), -1) {
		name, err := tabledef.ParseName(item)
		if err != nil {
			return "", err
		}
		into.sharding.Tables = append(into.sharding.Tables, name)
	}
	return value, nil
}

// limitToShard narrows the sources of a statement that has opened them. A search relation narrows its own, once it knows the version.
func limitToShard(ctx context.Context, sharding *write.Sharding, bound *boundPlan, run *execute.Run) (err error) {
	for i, relation := range bound.Relations {
		if relation.Written || relation.SearchKey != nil {
			continue
		} else if run.Sources[i], err = sharding.Limit(ctx, run.Sources[i], write.AnyColumn); err != nil {
			return err
		}
	}
	return nil
}
