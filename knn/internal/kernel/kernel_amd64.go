//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

//go:noescape
func squaredL2AVX2(a, b []float32) float32

//go:noescape
func dotAVX2(a, b []float32) float32

//go:noescape
func dotAndSquareAVX2(a, b []float32) (dot, square float32)

//go:noescape
func combineAVX2(dst, a, b []float32, s, t float32)

//go:noescape
func multiplyAVX2(x, factors []float32)

//go:noescape
func butterflyAVX2(a, b []float32)

//go:noescape
func hadamardAVX2(x []float32)

//go:noescape
func signsAVX2(code []byte, x, other []float32) (withX, withOther float32)

//go:noescape
func tablesAVX2(tables []byte, query []float32, scale float32)

//go:noescape
func boundsAVX2(out []float32, blocks, next, tables []byte, terms *Terms)

//go:noescape
func withinAVX2(rows []int32, bounds []float32, limit float32) int

//go:noescape
func prefetchAVX2(x []float32)

//go:noescape
func productsAVX2(out, points, panels []float32, dimension, columns int)
