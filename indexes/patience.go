package indexes

// patience prolongs a probe whose nearest lists lack the usable rows that the later ones have. The query is then
// far from all that it may return, unlike those on which recall was measured, and the order of lists says little.
type patience struct {
	k int
	// frontRows and frontUsable count the first lists, as long as those held fewer than k usable rows.
	frontRows, frontUsable int
	// until is the number of usable rows at which to look again whether the cutoff has moved. It is 0 at first.
	until  int
	cutoff float64
}

const (
	// patienceGrowth is how many times the usable rows must grow with no better hit.
	patienceGrowth = 3
	// chanceRows keeps a front that is poor by chance from counting: it must lack 2k rows and this many.
	chanceRows = 8
)

// note takes the totals after each list.
func (p *patience) note(seen, usable int) {
	if usable < p.k {
		p.frontRows, p.frontUsable = seen, usable
	}
}

// isOver reports whether a probe that has seen enough by the usual rule may end.
func (p *patience) isOver(seen, usable int, cutoff float64) bool {
	expected := p.frontRows * (usable - p.frontUsable) / max(seen-p.frontRows, 1)
	if p.until == 0 && expected <= 2*p.k+chanceRows || p.until > 0 && cutoff == p.cutoff {
		return true
	}
	p.until, p.cutoff = patienceGrowth*usable+1, cutoff
	return false
}
