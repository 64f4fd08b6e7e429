package indexes

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/lancefmt/file"
)

func TestEachRowIsDealtOnceAndShardsAreEven(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		piles, shards, total, tiny := make([]pile, random.IntN(12)), 1+random.IntN(9), 0, 0
		for i := range piles {
			piles[i] = pile{id: random.Uint32(), rows: random.IntN(1 << random.IntN(24))}
			if total += piles[i].rows; piles[i].rows < tinyRows {
				tiny += piles[i].rows
			}
		}
		dealt := make([]int, len(piles))
		for number := 1; number <= shards; number++ {
			own := 0
			for i, rows := range (Shard{Number: number, Of: shards}).deal(piles) {
				if rows.Start != rows.End {
					require.Equal(t, dealt[i], rows.Start, "shard %d of %d of %v", number, shards, piles)
					dealt[i], own = rows.End, own+rows.End-rows.Start
				}
			}
			require.InDelta(t, total/shards, own, float64(2*total/shards/snapShare+tiny+len(piles)+1), "shard %d of %d of %v", number, shards, piles)
		}
		for i, p := range piles {
			require.Equal(t, p.rows, dealt[i], "%d shards of %v", shards, piles)
		}
	}
}

func TestNearlyEqualPilesStayWholeAndSmallOnesMoveNoCut(t *testing.T) {
	piles, shard := []pile{{id: 0, rows: 101_000}, {id: 1, rows: 99_000}, {id: 2, rows: 100_500}}, Shard{Number: 2, Of: 3}
	require.Equal(t, []file.Range{{Start: 101_000, End: 101_000}, {End: 99_000}, {}}, shard.deal(piles))
	grown := shard.deal(append(slices.Clone(piles), pile{id: 3, rows: 9000}, pile{id: 4, rows: 5}, pile{id: 5, rows: 5}))
	require.Equal(t, append(shard.deal(piles), file.Range{Start: 3000, End: 6000}, file.Range{End: 5}, file.Range{}), grown)
}
