package indexes

// census tells from the lists probed so far how the usable rows are spread.
type census struct {
	lists, seen, usable int
	// squares sums each list's usable rows, squared, over its rows.
	squares float64
	// frontRarity is the rows for each usable one in the first lists that had a few times k of those, or 0 until then.
	frontRarity float64
}

func (c *census) note(rows, usable, k int) {
	c.lists, c.seen, c.usable = c.lists+1, c.seen+rows, c.usable+usable
	c.squares += float64(usable) * float64(usable) / float64(max(rows, 1))
	if c.frontRarity == 0 && c.usable/3 >= k {
		c.frontRarity = float64(c.seen) / float64(c.usable)
	}
}

// isSkewed reports whether the first lists lose rows, and the lists differ in their losses far beyond chance.
// The filter then goes with position. The query may be far from all that it can return, unlike those on which
// recall was measured, and the order of lists says little.
func (c *census) isSkewed() bool {
	const frontLoss, chanceTimes, chanceMargin = 1.05, 2, 10
	if c.frontRarity < frontLoss {
		return false
	}
	share := float64(c.usable) / float64(c.seen)
	chiSquared := (c.squares - share*float64(c.usable)) / (share * (1 - share))
	return chiSquared > float64(chanceTimes*c.lists+chanceMargin)
}
