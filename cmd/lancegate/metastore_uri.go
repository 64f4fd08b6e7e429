package main

import (
	"context"
	"errors"
	"strings"

	metastoresync "lancegate/metastore_sync"
	"lancegate/metastore_sync/glue"
	"lancegate/metastore_sync/hms"
)

// openMetastore takes the value of --metastore. It connects to nothing yet.
func openMetastore(ctx context.Context, uri string) (metastoresync.Metastore, error) {
	switch {
	case strings.HasPrefix(uri, "thrift://"):
		return hms.Open(uri)
	case uri == "glue" || strings.HasPrefix(uri, "glue://"):
		return glue.Open(ctx, uri)
	}
	return nil, errors.New("--metastore must be thrift://host:port or glue")
}
