package catalog

import (
	"context"

	"lancegate/internal/store"
)

// Cache returns what the lake's tables share, which may be nil.
func (c *Catalog) Cache() *store.Cache { return c.cache }

// Ping fails unless the lake can be listed now.
func (c *Catalog) Ping(ctx context.Context) error { return store.Ping(ctx, c.lake) }
