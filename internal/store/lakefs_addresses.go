package store

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"lancegate/internal/sqlerr"
)

// objectsInPage keeps a page of long addresses below the size that get reads.
const objectsInPage = "300"

// Addresses returns where in the underlying storage each object below a folder lies, by its key. The folder's key starts with a ref.
func (l *LakeFS) Addresses(ctx context.Context, folder string) (map[string]string, error) {
	ref, inside, _ := strings.Cut(folder, "/")
	query := url.Values{"prefix": {asFolder(inside)}, "amount": {objectsInPage}, "user_metadata": {"false"}}
	for addresses := map[string]string{}; ; {
		var page struct {
			Results []struct {
				Path    string `json:"path"`
				Address string `json:"physical_address"`
			} `json:"results"`
			Pagination *struct {
				HasMore bool   `json:"has_more"`
				Next    string `json:"next_offset"`
			} `json:"pagination"`
		}
		status, err := l.ask(ctx, "/refs/"+url.PathEscape(ref)+"/objects/ls?"+query.Encode(), &page)
		if err != nil {
			return nil, outage{sqlerr.New(sqlerr.IOError, "cannot list %q with lakeFS's API: %v", folder, err).WithHint("Check --lakefs-api and the server's health.")}
		} else if status != http.StatusOK || page.Pagination == nil || page.Pagination.HasMore && page.Pagination.Next <= query.Get("after") {
			return nil, sqlerr.New(sqlerr.IOError, "lakeFS's API answered %d, and with no listing, for %q", status, folder).WithHint("The keys need fs:ListObjects.")
		}
		for _, object := range page.Results {
			addresses[ref+"/"+object.Path] = object.Address
		}
		if query.Set("after", page.Pagination.Next); !page.Pagination.HasMore {
			return addresses, nil
		}
	}
}
