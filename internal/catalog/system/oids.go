package system

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"sync/atomic"

	"lancegate/internal/tabledef"
)

// Objects that PostgreSQL also has keep its oids. The others lie above 16383, as an extension's do.
const (
	roleOID             = 10
	internalLanguageOID = 12
	defaultCollationOID = 100
	cCollationOID       = 950
	tablespaceOID       = 1663
	firstCastOID        = 10000
	extensionOID        = 16384
	databaseOID         = 16389
	firstMethodOID      = 16400
	firstClassOID       = 16420
)

var fixedSchemas = map[string]uint32{Catalog: 11, Public: 2200, Standard: 13328}

// oidRange is the oids from first up to twice that. All end below 2^31, since many clients read an oid as an int4.
type oidRange struct{ first uint32 }

var (
	routineOIDs    = oidRange{1 << 24}
	constraintOIDs = oidRange{1 << 25}
	sequenceOIDs   = oidRange{1 << 26}
	defaultOIDs    = oidRange{1 << 27}
	schemaOIDs     = oidRange{1 << 28}
	indexOIDs      = oidRange{1 << 29}
	tableOIDs      = oidRange{1 << 30}
)

func (r oidRange) holds(oid uint32) bool { return oid/r.first == 1 }

// assign gives each of some sorted keys an oid from its hash, so that every server arrives at the
// same one without storing it. Where hashes collide, the first key keeps its oid and the others hash again.
func (r oidRange) assign(keys []string) []uint32 {
	oids, taken := make([]uint32, len(keys)), make(map[uint32]bool, len(keys))
	for round := uint32(0); len(taken) < len(keys); round++ {
		for i, key := range keys {
			if oids[i] != 0 {
				continue
			}
			sum := sha256.Sum256(binary.BigEndian.AppendUint32([]byte(key), round))
			if oid := r.first + binary.BigEndian.Uint32(sum[:])%r.first; !taken[oid] {
				oids[i], taken[oid] = oid, true
			}
		}
	}
	return oids
}

func keyOf(name tabledef.Name) string { return name.Schema + "\x00" + name.Table }

// numbered returns each table and view once, with its oid. The lake's own come first, so that a metastore does not change theirs.
func (c Contents) numbered() (names []tabledef.Name, oids []uint32) {
	var keys []string
	seen := map[tabledef.Name]bool{}
	for _, some := range [][]tabledef.Name{slices.AppendSeq(c.Tables, maps.Keys(c.Views)), c.Foreign} {
		slices.SortFunc(some, tabledef.Name.Compare)
		for _, name := range some {
			if !seen[name] {
				names, keys, seen[name] = append(names, name), append(keys, keyOf(name)), true
			}
		}
	}
	return names, tableOIDs.assign(keys)
}

// KnownOIDs remembers the oids that a server's latest listing gave its tables, so that describing
// a result need not list the lake. It may be shared.
type KnownOIDs struct {
	latest atomic.Pointer[map[tabledef.Name]uint32]
	// unlisted holds schemas that no listing shows, such as tags, and whose tables thus have no oid.
	unlisted atomic.Pointer[[]string]
}

// Of returns a table's oid, or 0. It takes a snapshot only for a table that it has not met since the latest listing,
// and asks a metastore only for one that the lake lacks.
func (k *KnownOIDs) Of(ctx context.Context, name tabledef.Name, take func() *Snapshot) uint32 {
	if IsSchema(name.Schema) {
		return builtIn().byName[name].oid
	} else if oid, isKnown := k.known()[name]; isKnown {
		return oid
	} else if slices.Contains(k.unlistedSchemas(), name.Schema) {
		return 0
	}
	snapshot := take()
	own, err := snapshot.Lake.ListOwn(ctx)
	if err != nil {
		return 0
	}
	names, oids := own.numbered()
	if at := slices.Index(names, name); at >= 0 {
		k.remember(k.known(), names, oids)
		return oids[at]
	}
	listed, err := snapshot.listing(ctx)
	if err != nil {
		return 0
	} else if table := listed.tables.byName[name]; table != nil {
		return table.oid
	} else if _, isListed := listed.schemas[name.Schema]; !isListed {
		const kept = 256
		older := k.unlistedSchemas()
		k.unlisted.Store(new(append([]string{name.Schema}, older[:min(len(older), kept)]...)))
	}
	return 0
}

func (k *KnownOIDs) unlistedSchemas() []string {
	if unlisted := k.unlisted.Load(); unlisted != nil {
		return *unlisted
	}
	return nil
}

// LearnOIDs fills Known, unless the lake cannot be listed.
func (s *Snapshot) LearnOIDs(ctx context.Context) { _, _ = s.listing(ctx) }

func (k *KnownOIDs) known() map[tabledef.Name]uint32 {
	if latest := k.latest.Load(); latest != nil {
		return *latest
	}
	return nil
}

// remember adds to some older ones.
func (k *KnownOIDs) remember(older map[tabledef.Name]uint32, names []tabledef.Name, oids []uint32) {
	known := make(map[tabledef.Name]uint32, len(older)+len(names))
	maps.Copy(known, older)
	for i, name := range names {
		known[name] = oids[i]
	}
	k.latest.Store(&known)
}
