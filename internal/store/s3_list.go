package store

import (
	"cmp"
	"context"
	"math"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"lancegate/internal/sqlerr"
)

const pageKeys = 1000

// List implements Store.
func (s *S3) List(ctx context.Context, folder string) ([]Entry, error) {
	return s.listFirst(ctx, folder, math.MaxInt)
}

func (s *S3) listFirst(ctx context.Context, folder string, atLeast int) ([]Entry, error) {
	if err := checkKey(folder); err != nil {
		return nil, err
	} else if strings.HasSuffix(s.bucket, "--x-s3") {
		atLeast = math.MaxInt // a directory bucket lists in no order
	}
	return recall(ctx, s.recent, question{key: folder, entries: atLeast}, func() (entries []Entry, err error) {
		err = s.walk(ctx, folder, new("/"), min(atLeast, pageKeys), func(items []Item) bool {
			for _, item := range items {
				// No key leads to a name such as "" or "..". The former is a marker that some tools make for a folder.
				if name, isFolder := strings.CutSuffix(item.Path, "/"); name != "" && checkKey(name) == nil {
					entries = append(entries, Entry{Name: name, Folder: isFolder})
				}
			}
			return len(entries) < atLeast
		})
		if err != nil {
			return nil, err
		}
		slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
		return slices.Compact(entries), nil
	})
}

// Inventory implements Store.
func (s *S3) Inventory(ctx context.Context, folder string) (all []Item, _ error) {
	if err := checkKey(folder); err != nil {
		return nil, err
	}
	err := s.walk(ctx, folder, nil, pageKeys, func(items []Item) bool {
		all = append(all, slices.DeleteFunc(items, func(item Item) bool { return item.Path == "" || checkKey(item.Path) != nil })...)
		return true
	})
	return all, err
}

// walk gives visit each page of the items below a folder, until it returns false.
func (s *S3) walk(ctx context.Context, folder string, delimiter *string, pageSize int, visit func(items []Item) bool) error {
	prefix := s.name(asFolder(folder))
	// XML cannot carry every character of a key, so the names are asked for in URL encoding.
	request := s3.ListObjectsV2Input{
		Bucket: &s.bucket, Prefix: &prefix, Delimiter: delimiter, MaxKeys: new(int32(pageSize)), EncodingType: types.EncodingTypeUrl,
	}
	for {
		var page *s3.ListObjectsV2Output
		err := s.retry(ctx, func() (err error) {
			page, err = s.client.ListObjectsV2(ctx, &request)
			return err
		})
		if err != nil && request.ContinuationToken == nil && s.isUnknownRef(ctx, folder, err) {
			return nil
		} else if err != nil {
			return s.explain(ctx, "list", folder, err)
		}
		items, ok := itemsIn(page, prefix)
		next, more := aws.ToString(page.NextContinuationToken), aws.ToBool(page.IsTruncated)
		if !ok || page.IsTruncated == nil || more && (next == "" || next == aws.ToString(request.ContinuationToken)) {
			return sqlerr.New(sqlerr.IOError, "list s3://%s/%s: the reply is not a valid listing", s.bucket, prefix).
				WithHint("Check that the endpoint is that of an S3 API with ListObjectsV2.")
		}
		if request.ContinuationToken = &next; !visit(items) || !more {
			return nil
		}
	}
}

// itemsIn returns a page's objects and folders without their prefix. An object with no time counts as new.
func itemsIn(page *s3.ListObjectsV2Output, prefix string) (items []Item, ok bool) {
	now := time.Now()
	for _, object := range page.Contents {
		items = append(items, Item{
			Path: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), Modified: *cmp.Or(object.LastModified, &now), revision: revision(object.ETag, object.LastModified),
		})
	}
	for _, folder := range page.CommonPrefixes {
		items = append(items, Item{Path: aws.ToString(folder.Prefix)})
	}
	for i, item := range items {
		var err error
		if page.EncodingType == types.EncodingTypeUrl {
			item.Path, err = url.QueryUnescape(item.Path)
		}
		if items[i].Path, ok = strings.CutPrefix(item.Path, prefix); !ok || err != nil {
			return nil, false
		}
	}
	return items, true
}
