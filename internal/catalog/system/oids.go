package system

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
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

// KnownOIDs remembers the oids that a server's latest listing gave its tables, so that describing
// a result need not list the lake. It may be shared.
type KnownOIDs struct {
	latest atomic.Pointer[map[tabledef.Name]uint32]
}

// Of returns a table's oid, or 0. It takes a snapshot only for a table that the latest listing lacks.
func (k *KnownOIDs) Of(ctx context.Context, name tabledef.Name, take func() *Snapshot) uint32 {
	if IsSchema(name.Schema) {
		return builtIn().byName[name].oid
	} else if known := k.latest.Load(); known != nil && (*known)[name] != 0 {
		return (*known)[name]
	}
	if listed, err := take().listing(ctx); err == nil && listed.tables.byName[name] != nil {
		return listed.tables.byName[name].oid
	}
	return 0
}

// LearnOIDs fills Known, unless the lake cannot be listed.
func (s *Snapshot) LearnOIDs(ctx context.Context) { _, _ = s.listing(ctx) }

func (k *KnownOIDs) remember(tables []*relation) {
	known := make(map[tabledef.Name]uint32, len(tables))
	for _, table := range tables {
		known[table.name] = table.oid
	}
	k.latest.Store(&known)
}
