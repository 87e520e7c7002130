package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// nearest takes eight points at a time.
func nearest() {
	TEXT("nearestAVX2", NOSPLIT, "func(columns [][]float64, lo int, centroids []float64, clusters []int32, squares []float64)")
	Pragma("noescape")
	const sliceHeader, less = 24, 1
	columns, columnsEnd := base("columns"), length("columns")
	IMUL3Q(U32(sliceHeader), columnsEnd, columnsEnd)
	ADDQ(columns, columnsEnd)
	centroids, centroidsEnd := base("centroids"), length("centroids")
	LEAQ(Mem{Base: centroids, Index: centroidsEnd, Scale: 8}, centroidsEnd)
	clusters, count, squares := base("clusters"), length("clusters"), base("squares")
	row := Load(Param("lo"), GP64())
	infinity, one := repeat(math.Float64bits(math.Inf(1)), YMM()), repeat(math.Float64bits(1), YMM())
	cleared := func() reg.VecVirtual {
		v := YMM()
		VXORPD(v, v, v)
		return v
	}

	i := zero()
	loop("points", i, count, 8, func() {
		least, cluster, candidate := [2]reg.VecVirtual{YMM(), YMM()}, [2]reg.VecVirtual{cleared(), cleared()}, cleared()
		VMOVAPD(infinity, least[0])
		VMOVAPD(infinity, least[1])
		centroid := GP64()
		MOVQ(centroids, centroid)
		Label("centroid")
		square, column := [2]reg.VecVirtual{cleared(), cleared()}, GP64()
		MOVQ(columns, column)
		loop("feature", column, columnsEnd, sliceHeader, func() {
			values, coordinate := GP64(), YMM()
			MOVQ(Mem{Base: column}, values)
			VBROADCASTSD(Mem{Base: centroid}, coordinate)
			for half := range 2 {
				delta := YMM()
				VSUBPD(Mem{Base: values, Index: row, Scale: 8, Disp: 32 * half}, coordinate, delta)
				VMULPD(delta, delta, delta)
				VADDPD(delta, square[half], square[half])
			}
			ADDQ(U8(8), centroid)
		})
		for half := range 2 {
			closer := YMM()
			VCMPPD(U8(less), least[half], square[half], closer)
			VMINPD(least[half], square[half], least[half])
			VBLENDVPD(closer, candidate, cluster[half], cluster[half])
		}
		VADDPD(one, candidate, candidate)
		CMPQ(centroid, centroidsEnd)
		JB(LabelRef("centroid"))
		for half := range 2 {
			VMOVUPD(least[half], Mem{Base: squares, Index: i, Scale: 8, Disp: 32 * half})
			VCVTTPD2DQY(cluster[half], cluster[half].AsX())
			VMOVDQU(cluster[half].AsX(), Mem{Base: clusters, Index: i, Scale: 4, Disp: 16 * half})
		}
		ADDQ(U8(8), row)
	})
	VZEROUPPER()
	RET()
}
