//go:build !amd64 || purego

package kernel

const useAVX2 = false

// These are never called; they let the dispatching code compile.
var (
	squaredL2AVX2    = squaredL2Go
	dotAVX2          = dotGo
	dotAndSquareAVX2 func(a, b []float32) (dot, square float32)
	combineAVX2      = combineGo
	multiplyAVX2     = multiplyGo
	butterflyAVX2    = butterflyGo
	hadamardAVX2     = hadamardGo
	signsAVX2        = signsGo
	tablesAVX2       = tablesGo
	boundsAVX2       func(out []float32, blocks, next, tables []byte, terms *Terms)
	withinAVX2       = withinGo
	prefetchAVX2     func(x []float32)
	productsAVX2     = productsGo
)
