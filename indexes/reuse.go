package indexes

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"google.golang.org/protobuf/proto"

	"lancegate/indexes/internal/indexpb"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/table"
)

// moves is what official compactions that deferred remapping did to row addresses, oldest first.
type moves []*indexpb.Reuse_Group

// movesOf also returns a name for this state of the record. A record in a later format gives no moves,
// which leaves the moved rows unindexed.
func movesOf(ctx context.Context, snapshot *table.Snapshot) (_ moves, name string, _ error) {
	at := slices.IndexFunc(snapshot.Indexes, func(entry *table.Index) bool { return entry.Name == reuseIndex && entry.Version == 0 })
	if at < 0 || snapshot.StableRowIDs() {
		return nil, "", nil
	}
	entry := snapshot.Indexes[at]
	all, err := store.Cached(snapshot.Table.Cache, store.CacheKey{Object: store.Identity{Key: entry.ID.String()}, Kind: "moves"}, func() (all moves, size int, _ error) {
		history, err := readHistory(ctx, snapshot.Table.Lake, entry)
		for _, compaction := range history.GetCompactions() {
			all = append(all, compaction.GetGroups()...)
		}
		return all, 2 * proto.Size(history), err
	})
	return all, entry.ID.String(), err
}

func errDamagedMoves() error { return sqlerr.Corrupt("the record of fragment reuse does not parse") }

func readHistory(ctx context.Context, lake store.Store, entry *table.Index) (*indexpb.Reuse_History, error) {
	var details indexpb.Reuse
	if proto.Unmarshal(entry.Details, &details) != nil {
		return nil, errDamagedMoves()
	}
	external := details.GetExternal()
	if external == nil || entry.Folder == "" {
		return details.GetInline(), nil
	}
	object, err := store.OpenSized(ctx, lake, entry.Folder+"/"+external.GetPath(), entry.SizeOf(external.GetPath()))
	if err != nil {
		return nil, err
	}
	defer object.Close()
	data, err := store.ReadExtent(ctx, object, store.Extent{Offset: int64(external.GetOffset()), Size: int64(external.GetSize())})
	history := &indexpb.Reuse_History{}
	if err == nil && proto.Unmarshal(data, history) != nil {
		return nil, errDamagedMoves()
	}
	return history, err
}

// follow adds to some fragments those that were made of them alone.
func (m moves) follow(fragments *roaring.Bitmap) *roaring.Bitmap {
	fragments = fragments.Clone()
	for _, group := range m {
		if !slices.ContainsFunc(group.GetRemoved(), func(f *indexpb.Reuse_Fragment) bool { return !fragments.Contains(uint32(f.GetId())) }) {
			for _, fragment := range group.GetAdded() {
				fragments.Add(uint32(fragment.GetId()))
			}
		}
	}
	return fragments
}

// apply replaces addresses by those that their rows have now. One whose row was dropped stays, in a fragment that is gone.
func (m moves) apply(ctx context.Context, addresses []uint64) error {
	for _, group := range m {
		moved := roaring64.New()
		if err := sqlerr.Guard(func() error { return moved.UnmarshalBinary(group.GetMoved()) }); err != nil {
			return errDamagedMoves()
		}
		// The rows of the old fragments, in their order, fill the new ones. shifts turns a rank in the bitmap into a place in that order.
		shifts, placed := map[uint64]uint64{}, uint64(0)
		for _, fragment := range group.GetRemoved() {
			first := fragment.GetId() << 32
			before := moved.Rank(first)
			if moved.Contains(first) {
				before--
			}
			shifts[fragment.GetId()] = placed - before - 1
			placed += moved.Rank(first|(1<<32-1)) - before
		}
		for i, address := range addresses {
			if shift, isOld := shifts[address>>32]; isOld && moved.Contains(address) {
				addresses[i] = addressAt(group.GetAdded(), moved.Rank(address)+shift, address)
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

func addressAt(fragments []*indexpb.Reuse_Fragment, place, otherwise uint64) uint64 {
	for _, fragment := range fragments {
		if place < fragment.GetRows() {
			return fragment.GetId()<<32 | place
		}
		place -= fragment.GetRows()
	}
	return otherwise
}
