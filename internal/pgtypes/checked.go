package pgtypes

// Checked adds up products, and remembers whether any step overflowed.
type Checked struct {
	Sum      int64
	Overflow bool
}

// Add adds count times size, of which the latter is not negative.
func (c *Checked) Add(count, size int64) {
	product := count * size
	sum := c.Sum + product
	c.Overflow = c.Overflow || size != 0 && product/size != count || sum > c.Sum != (product > 0)
	c.Sum = sum
}
