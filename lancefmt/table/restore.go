package table

import (
	"context"
	"slices"

	"github.com/google/uuid"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

const pinFolder = "_pins/"

// Lasting reports whether an entry of the configuration outlives a restore. then is "" if the restored version lacks it.
type Lasting func(key, now, then string) bool

// Restore commits the snapshot's columns, rows and indexes as the version after head. Fragment, row and field ids
// go on counting.
func (s *Snapshot) Restore(ctx context.Context, head *Snapshot, isLasting Lasting) error {
	if err := checkFlags(s.manifest.GetWriterFlags(), "restore"); err != nil {
		return err
	}
	draft, err := head.Edit()
	if err != nil {
		return err
	}
	unpin, err := s.pin(ctx)
	if err != nil {
		return err
	}
	defer unpin()
	return draft.commit(ctx, func(next *contents, _ *Snapshot) (*pb.Transaction, error) {
		isIndependent := next.isIndependent()
		*next = contents{manifest: s.restored(next.manifest, isLasting), indexes: slices.Clone(s.indexes)}
		if isIndependent {
			next.setIndependent(true)
		}
		return &pb.Transaction{Restore: &pb.Transaction_Restore{Version: s.Version()}}, nil
	}, func() {})
}

// pin keeps Vacuum from the version's files. It looks for the version after it has written the pin, and Vacuum looks
// for pins between removing a version and removing its files. So of two that race, one notices the other.
func (s *Snapshot) pin(ctx context.Context) (unpin func(), _ error) {
	lake, key := s.Table.Lake, s.Table.Folder+"/"+pinFolder+uuid.NewString()+".pin"
	unpin = func() { _ = lake.Remove(context.WithoutCancel(ctx), key) } // one that stays expires like an orphan
	manifest, err := store.ReadAll(ctx, lake, s.Identity.Key)
	if err == nil {
		err = lake.PutIfAbsent(ctx, key, manifest)
	}
	if missing := s.checkPresent(ctx); missing != nil {
		err = missing
	}
	if err != nil {
		unpin()
	}
	return unpin, err
}

// restored returns the snapshot's manifest in the place of next.
func (s *Snapshot) restored(next *pb.Manifest, isLasting Lasting) *pb.Manifest {
	m := proto.CloneOf(s.manifest)
	m.Version, m.Tag, m.Timestamp, m.Writer = next.GetVersion(), "", next.GetTimestamp(), next.GetWriter()
	m.NextRowId = max(m.GetNextRowId(), next.GetNextRowId())
	if id := max(nextFragmentID(m), nextFragmentID(next)); id > 0 {
		m.MaxFragmentId = new(uint32(id - 1))
	}
	if next.GetMaxFieldId() > m.GetMaxFieldId() {
		m.MaxFieldId = next.MaxFieldId
	}
	for key, value := range next.GetConfig() {
		if !isLasting(key, value, m.GetConfig()[key]) {
			continue
		} else if m.Config == nil {
			m.Config = map[string]string{}
		}
		m.Config[key] = value
		m.WriterFlags |= flagConfig
	}
	return m
}
