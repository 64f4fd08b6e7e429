package store

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

const lakeFSBase = "/api/v1"

// LakeFS resolves the refs of the repository that a lake is. It may be shared.
type LakeFS struct {
	lake       *S3
	repository string
	client     *http.Client
}

// OpenLakeFS takes a lake at s3://repository on lakeFS's S3 gateway, and the URL of that server's API, which takes the same keys.
func OpenLakeFS(lake Store, endpoint string) (*LakeFS, error) {
	gateway, ok := route(lake, "").(*S3)
	if !ok || gateway.prefix != "" {
		return nil, errors.New("the lake must be a whole repository, as in s3://repository")
	} else if !isEndpoint(endpoint) {
		return nil, errors.New("it must be a URL such as https://host:8000, with no user, password or query")
	}
	base := strings.TrimSuffix(strings.TrimRight(endpoint, "/"), lakeFSBase) + lakeFSBase
	return &LakeFS{lake: gateway, repository: base + "/repositories/" + gateway.bucket, client: &http.Client{
		Timeout:       replyTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the keys go nowhere else
	}}, nil
}

// Repository returns the repository's name.
func (l *LakeFS) Repository() string { return l.lake.bucket }

var commitID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Commit returns the id of the commit that a branch, a tag or an expression such as main~1 stands for, or "" if there is none.
// Like a listing, the answer is reused under AllowStale.
func (l *LakeFS) Commit(ctx context.Context, ref string) (string, error) {
	return recall(ctx, l.lake.recent, question{key: ref, entries: dereferenced}, func() (string, error) {
		var commit struct{ ID, Message string }
		status, err := l.ask(ctx, "/commits/"+url.PathEscape(ref), &commit)
		switch {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err != nil:
			return "", outage{sqlerr.New(sqlerr.IOError, "cannot resolve ref %q with lakeFS's API: %v", ref, err).WithHint("Check --lakefs-api and the server's health.")}
		case status == http.StatusOK && commitID.MatchString(commit.ID):
			return commit.ID, nil
		case status == http.StatusNotFound && commit.Message != "", status == http.StatusBadRequest:
			return "", nil
		case status == http.StatusUnauthorized, status == http.StatusForbidden:
			return "", outage{sqlerr.New(sqlerr.InsufficientPrivilege, "lakeFS's API denies access to ref %q", ref).WithHint("The gateway's keys need fs:ReadCommit.")}
		}
		return "", outage{sqlerr.New(sqlerr.IOError, "lakeFS's API answered %d, and with no commit, for ref %q", status, ref).WithHint("Check the ref and --lakefs-api.")}
	})
}

// ask is get with further tries while the server is busy or down.
func (l *LakeFS) ask(ctx context.Context, path string, into any) (status int, err error) {
	err = l.lake.retry(ctx, func() (err error) {
		if status, err = l.get(ctx, path, into); status == http.StatusTooManyRequests || status > http.StatusInternalServerError {
			err = errors.New(http.StatusText(status))
		}
		return err
	})
	return status, err
}

// get leaves into as it is unless the reply is JSON.
func (l *LakeFS) get(ctx context.Context, path string, into any) (status int, _ error) {
	const maxReply = 1 << 20
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, l.repository+path, nil)
	if err != nil {
		return 0, err
	}
	if provider := l.lake.client.Options().Credentials; provider != nil {
		keys, err := provider.Retrieve(ctx)
		if err != nil {
			return 0, err
		}
		request.SetBasicAuth(keys.AccessKeyID, keys.SecretAccessKey)
	}
	reply, err := l.client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	defer reply.Body.Close() //nolint:errcheck // it is only read
	body, err := io.ReadAll(io.LimitReader(reply.Body, maxReply))
	_ = json.Unmarshal(body, into)
	return reply.StatusCode, err
}

// isUnknownRef reports whether a listing failed because lakeFS has no ref like the folder's first part. Its gateway gives one
// answer to that and to its own faults, so the ref's root must fail too, and the list of branches work and lack the ref.
func (s *S3) isUnknownRef(ctx context.Context, folder string, failure error) bool {
	if s.prefix != "" || s.mount != "" || folder == "" || refusalOf(failure).code != "BadRequest" {
		return false
	}
	ref, _, isInside := strings.Cut(folder, "/")
	if isInside {
		if entries, err := s.listFirst(ctx, ref, 1); err != nil || len(entries) > 0 {
			return false
		}
	}
	branches, err := s.List(ctx, "")
	return err == nil && !slices.Contains(branches, Entry{Name: ref, Folder: true})
}
