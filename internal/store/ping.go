package store

import (
	"context"
	"os"
)

// Ping fails unless a lake can be listed now. A folder that is gone, as an unmounted one is, would list as empty.
func Ping(ctx context.Context, s Store) error {
	if local, isLocal := route(s, "").(*Local); isLocal {
		if _, err := os.Stat(local.root); err != nil {
			return err
		}
	}
	_, err := ListFirst(Fresh(ctx), s, "", 1)
	return err
}
