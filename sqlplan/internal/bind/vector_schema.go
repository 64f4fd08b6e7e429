package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"
)

// isVectorSchema reports whether a qualifier stands for public because the client has pgvector there, as on some
// managed services. The plan then depends on a setting.
func (b *binder) isVectorSchema(schema string) bool {
	if schema == "" || schema == "public" || b.env == nil || schema != b.env.VectorSchema {
		return false
	}
	b.plan.Private = true
	return true
}

// inPublic returns the name of one of pgvector's types as it is known here, and any other as it is.
func (b *binder) inPublic(name *pg.TypeName) *pg.TypeName {
	schema, base := splitName(name.GetNames())
	if base != "vector" && base != "halfvec" || !b.isVectorSchema(schema) {
		return name
	}
	return &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(base)}, Typmods: name.GetTypmods(), ArrayBounds: name.GetArrayBounds(), Location: name.GetLocation()}
}
