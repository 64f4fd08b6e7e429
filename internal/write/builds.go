package write

import (
	"context"

	"lancegate/internal/catalog/system"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

type buildsKey struct{}

// WatchBuilds returns a context whose index builds spill to a folder beyond so many bytes, and report their progress.
// A build calls watch from any goroutine, one call at a time, and last with nil.
func WatchBuilds(ctx context.Context, tempFolder string, memoryBytes int, watch func(*system.Build)) context.Context {
	return context.WithValue(ctx, buildsKey{}, func(table tabledef.Name) lance.BuildSite {
		return lance.BuildSite{TempFolder: tempFolder, MemoryBytes: memoryBytes, Watch: func(now lance.BuildProgress) {
			if now.Phase == lance.BuildEnded {
				watch(nil)
			} else {
				watch(&system.Build{Table: table, Index: now.Index, Phase: string(now.Phase), Done: now.Done, Total: now.Total})
			}
		}}
	})
}

// BuildingOn returns the context for the builds on one table.
func BuildingOn(ctx context.Context, table tabledef.Name) context.Context {
	if siteFor, ok := ctx.Value(buildsKey{}).(func(tabledef.Name) lance.BuildSite); ok {
		return lance.BuildingAt(ctx, siteFor(table))
	}
	return ctx
}
