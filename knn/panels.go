package knn

import (
	"slices"

	"lancegate/knn/internal/kernel"
)

// panels is a set of points laid out for the matrix kernel, which compares many vectors with all of them.
//
// Distances come from |a|² - 2a·b + |b|², which loses precision far from the origin, so both sides
// are taken relative to a point among them.
type panels struct {
	n      int
	origin []float32
	data   []float32
	// halfSquares holds half of each point's squared distance from the origin.
	halfSquares []float32
}

func newPanels(points [][]float32, origin []float32) *panels {
	const columns = kernel.TileColumns
	dimension := len(origin)
	p := &panels{n: len(points), origin: origin, data: make([]float32, (len(points)+columns-1)/columns*columns*dimension)}
	offset := make([]float32, dimension)
	for i, point := range points {
		L2.place(offset, point, origin)
		p.halfSquares = append(p.halfSquares, kernel.Dot(offset, offset)/2)
		for d, x := range offset {
			p.data[(i/columns*dimension+d)*columns+i%columns] = x
		}
	}
	return p
}

// scratch is one goroutine's working memory for panels.
type scratch struct {
	tile, products []float32
}

// each calls visit for each vector, with its offset from the origin in the metric's
// space and the products of that with every point's offset. Both slices are reused.
func (p *panels) each(s *scratch, metric Metric, vectors [][]float32, visit func(i int, offset, products []float32)) {
	dimension := len(p.origin)
	stride := len(p.data) / dimension
	s.tile = slices.Grow(s.tile[:0], kernel.TileRows*dimension)[:kernel.TileRows*dimension]
	s.products = slices.Grow(s.products[:0], kernel.TileRows*stride)[:kernel.TileRows*stride]
	for first := 0; first < len(vectors); first += kernel.TileRows {
		rows := min(kernel.TileRows, len(vectors)-first)
		for row := range rows {
			metric.place(s.tile[row*dimension:][:dimension], vectors[first+row], p.origin)
		}
		kernel.Products(s.products, s.tile, p.data)
		for row := range rows {
			if next := first + kernel.TileRows + row; next < len(vectors) {
				kernel.Prefetch(vectors[next])
			}
			visit(first+row, s.tile[row*dimension:][:dimension], s.products[row*stride:][:p.n])
		}
	}
}

// nearest returns the point that is nearest to the vector with these products.
func (p *panels) nearest(products []float32) (point int) {
	score := p.halfSquares[0] - products[0]
	for i, half := range p.halfSquares[:len(products)] {
		if half-products[i] < score {
			point, score = i, half-products[i]
		}
	}
	return point
}
