package system

import "context"

// eachFixedComment visits the comments on what is not a relation.
func (s *Snapshot) eachFixedComment(ctx context.Context, visit func(catalog string, oid uint32, comment string)) error {
	visit("pg_extension", extensionOID, vectorComment)
	for _, m := range methods {
		visit("pg_am", methodOID(m.name), m.comment)
	}
	listed, err := s.listing(ctx)
	if err != nil {
		return err
	}
	for schema, comment := range listed.comments {
		if comment != "" || schema == Public {
			visit("pg_namespace", listed.schemas[schema], choose(comment == "", "the root of the lake", comment))
		}
	}
	return nil
}

func fillDescriptions(q *query) error {
	if err := q.eachFixedComment(q.ctx, func(catalog string, oid uint32, comment string) {
		q.add(row{"objoid": oid, "classoid": catalogOID(catalog), "description": comment})
	}); err != nil {
		return err
	}
	start := func(r *relation) row { return row{"objoid": r.oid, "classoid": catalogOID("pg_class")} }
	return q.eachTable(true, start, func(r *relation, described row) {
		for column := range len(r.columns()) + 1 {
			if comment := r.comment(column); comment != "" {
				q.add(described.with(row{"objsubid": column, "description": comment}))
			}
		}
	})
}

// comment returns that of a relation which has its summary, or that of a column counted from 1.
func (r *relation) comment(column int) string {
	if r.index != nil || column < 0 || column > len(r.columns()) {
		return ""
	} else if column == 0 {
		return r.summary.value.Comment
	}
	return r.columns()[column-1].Comment
}

// Description implements expr.Catalog.
func (s *Snapshot) Description(ctx context.Context, catalog string, oid uint32, column int) (found string, _ error) {
	if tableOIDs.holds(oid) && (catalog == "" || catalog == "pg_class") {
		r, err := s.relationWith(ctx, oid)
		if r == nil {
			return "", err
		} else if _, err := s.summaryOf(ctx, r); err != nil {
			return "", err
		}
		return r.comment(column), nil
	}
	err := s.eachFixedComment(ctx, func(in string, described uint32, comment string) {
		if described == oid && column == 0 && (catalog == in || catalog == "") {
			found = comment
		}
	})
	return found, err
}
