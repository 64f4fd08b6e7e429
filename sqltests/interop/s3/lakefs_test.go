//go:build interop

package s3

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

// repository stands in for a lakeFS server. Each ref is a prefix of a bucket on SeaweedFS, and a commit is a copy of
// its branch. Before that stands what lakeFS's source shows of its gateway and of the API call that resolves a ref.
type repository struct {
	*proxy
	t      *testing.T
	name   string
	direct *store.S3

	lock sync.Mutex
	// refs leads from branches, tags and ids to ids, and parents from id to id.
	refs, parents map[string]string
	branches      map[string]bool
}

func newRepository(t *testing.T, options store.S3Options) *repository {
	t.Helper()
	r := &repository{
		proxy: startProxy(t, options), t: t, name: "repo-" + strings.ToLower(rand.Text()),
		refs: map[string]string{}, parents: map[string]string{}, branches: map[string]bool{},
	}
	_, err := server.Client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &r.name})
	require.NoError(t, err)
	r.direct = open(t, "s3://"+r.name, store.S3Options{})
	r.on(always, r.serve)
	r.commit("main")
	return r
}

func (r *repository) copyRef(from, to string) {
	items, err := r.direct.Inventory(r.t.Context(), from)
	require.NoError(r.t, err)
	for _, item := range items {
		data, err := store.ReadAll(r.t.Context(), r.direct, from+"/"+item.Path)
		require.NoError(r.t, err)
		require.NoError(r.t, r.direct.Put(r.t.Context(), to+"/"+item.Path, data))
	}
}

// commit makes the branch if there is none.
func (r *repository) commit(branch string) (id string) {
	id = fmt.Sprintf("%x", sha256.Sum256([]byte(rand.Text())))
	r.copyRef(branch, id)
	r.lock.Lock()
	defer r.lock.Unlock()
	r.parents[id], r.refs[id], r.refs[branch], r.branches[branch] = r.refs[branch], id, id, true
	return id
}

// expose lets the gateway show a commit under another name, such as a tag's.
func (r *repository) expose(ref, id string) {
	r.copyRef(id, ref)
	r.lock.Lock()
	defer r.lock.Unlock()
	r.refs[ref] = id
}

func (r *repository) define(branch, table, path string) {
	text := fmt.Appendf(nil, "name: %s\ntype: lance\npath: %s\n", table, path)
	require.NoError(r.t, r.direct.Put(r.t.Context(), branch+"/_lakefs_tables/"+table+".yaml", text))
}

func (r *repository) resolve(ref string) (id string, isBranch bool, branches []string) {
	r.lock.Lock()
	defer r.lock.Unlock()
	name, steps, _ := strings.Cut(ref, "~")
	id = r.refs[name]
	for n, _ := strconv.Atoi(steps); n > 0; n-- {
		id = r.parents[id]
	}
	return id, r.branches[ref], slices.Sorted(maps.Keys(r.branches))
}

func (r *repository) serve(w http.ResponseWriter, request *http.Request) {
	if ref, isAPI := strings.CutPrefix(request.URL.Path, "/api/v1/repositories/"+r.name+"/commits/"); isAPI {
		id, _, _ := r.resolve(ref)
		if key, secret, _ := request.BasicAuth(); key != harness.S3Key || secret != harness.S3Secret {
			http.Error(w, `{"message": "error authenticating request"}`, http.StatusUnauthorized)
		} else if id == "" {
			http.Error(w, `{"message": "not found"}`, http.StatusNotFound)
		} else {
			_, _ = fmt.Fprintf(w, `{"id": %q, "message": "a commit"}`, id)
		}
		return
	}
	key, isObject := strings.CutPrefix(request.URL.Path, "/"+r.name+"/")
	if isObject = isObject && key != ""; !isObject {
		key = request.URL.Query().Get("prefix")
	}
	ref, _, _ := strings.Cut(key, "/")
	switch id, isBranch, branches := r.resolve(ref); {
	case key == "":
		_, _ = fmt.Fprintf(w, "<ListBucketResult><IsTruncated>false</IsTruncated><CommonPrefixes><Prefix>%s/</Prefix></CommonPrefixes></ListBucketResult>",
			strings.Join(branches, "/</Prefix></CommonPrefixes><CommonPrefixes><Prefix>"))
	case !isObject && id == "":
		answer(http.StatusBadRequest, "BadRequest")(w, request)
	case !isBranch && request.Method != http.MethodGet && request.Method != http.MethodHead:
		answer(http.StatusNotFound, "NoSuchBucket")(w, request)
	default:
		r.real.ServeHTTP(w, request)
	}
}

func (r *repository) connect(pins bool) client {
	lake := open(r.t, "s3://"+r.name, r.options)
	var options harness.Options
	if pins {
		var err error
		options.Catalog.LakeFS, err = store.OpenLakeFS(lake, r.options.Endpoint)
		require.NoError(r.t, err)
	}
	return client{Conn: harness.StartGatewayOn(r.t, lake, options).Connect(r.t), t: r.t}
}
