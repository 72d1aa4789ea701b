// Command dense writes the AVX2 matrix products of internal/dense.
package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

//go:generate go run . -out ../../dense/kernel_amd64.s -stubs ../../dense/kernel_amd64.go -pkg dense

// A tile of 4 rows by 3 vectors, its row of b and one broadcast fill the 16
// vector registers.
const (
	tileRows   = 4
	maxVectors = 3
)

func main() {
	build.ConstraintExpr("amd64,!purego")
	for vectors := 1; vectors <= maxVectors; vectors++ {
		strip(vectors)
	}
	rowStrip()
	expIntegral()
	build.Generate()
}

// strip emits the product for one strip of columns, a tile at a time.
func strip(vectors int) {
	name := fmt.Sprintf("strip%d", 4*vectors)
	build.TEXT(name, build.NOSPLIT, "func(dst, a, d, b *float64, m, k, n int)")
	build.Pragma("noescape")
	build.Doc(
		fmt.Sprintf("%s sets %d columns of dst to a·diag(d)·b, or to a·b if d is nil.", name, 4*vectors),
		"It needs m ≥ 4 and k ≥ 1. The rows of dst and b are n apart.",
	)
	aStride, bStride := param("k"), param("n")
	build.SHLQ(operand.U8(3), aStride)
	build.SHLQ(operand.U8(3), bStride)
	aStride3 := build.GP64()
	build.LEAQ(operand.Mem{Base: aStride, Index: aStride, Scale: 2}, aStride3)
	lastRow, row := param("m"), build.GP64()
	build.SUBQ(operand.U8(tileRows), lastRow)
	build.XORQ(row, row)
	rowOf := func(matrix string, stride reg.Register) reg.Register {
		p := build.GP64()
		build.MOVQ(row, p)
		build.IMULQ(stride, p)
		build.ADDQ(param(matrix), p)
		return p
	}

	build.Label("tile")
	build.Comment("The last tile overlaps the one before it, so no row needs a mask.")
	build.CMPQ(row, lastRow)
	build.CMOVQGT(lastRow, row)
	sums := registers(tileRows * vectors)
	for _, s := range sums {
		build.VXORPD(s, s, s)
	}
	a, d, b, left := rowOf("a", aStride), param("d"), param("b"), param("k")
	aRows := [tileRows]operand.Mem{
		{Base: a},
		{Base: a, Index: aStride, Scale: 1},
		{Base: a, Index: aStride, Scale: 2},
		{Base: a, Index: aStride3, Scale: 1},
	}
	bRow, x := registers(vectors), build.YMM()
	accumulate := func(loop string) {
		for i, element := range aRows {
			build.VBROADCASTSD(element, x)
			for j, v := range bRow {
				build.VFMADD231PD(v, x, sums[i*vectors+j])
			}
		}
		build.ADDQ(operand.U8(8), a)
		build.ADDQ(bStride, b)
		build.DECQ(left)
		build.JNZ(operand.LabelRef(loop))
	}
	build.TESTQ(d, d)
	build.JZ(operand.LabelRef("plain"))

	build.Label("scaled")
	build.VBROADCASTSD(operand.Mem{Base: d}, x)
	build.ADDQ(operand.U8(8), d)
	for j, v := range bRow {
		build.VMULPD(operand.Mem{Base: b, Disp: 32 * j}, x, v)
	}
	accumulate("scaled")
	build.JMP(operand.LabelRef("store"))

	build.Label("plain")
	for j, v := range bRow {
		build.VMOVUPD(operand.Mem{Base: b, Disp: 32 * j}, v)
	}
	accumulate("plain")

	build.Label("store")
	dst := rowOf("dst", bStride)
	for i := range tileRows {
		if i > 0 {
			build.ADDQ(bStride, dst)
		}
		for j := range vectors {
			build.VMOVUPD(sums[i*vectors+j], operand.Mem{Base: dst, Disp: 32 * j})
		}
	}
	build.CMPQ(row, lastRow)
	build.LEAQ(operand.Mem{Base: row, Disp: tileRows}, row)
	build.JLT(operand.LabelRef("tile"))
	build.VZEROUPPER()
	build.RET()
}

// rowStrip emits the product of one row with a strip of columns, wide enough
// for its independent sums to hide the latency of the additions.
func rowStrip() {
	const vectors = 8
	build.TEXT("rowStrip32", build.NOSPLIT, "func(dst, a, b *float64, k, n int)")
	build.Pragma("noescape")
	build.Doc("rowStrip32 sets 32 values of dst to the row a times b. It needs k ≥ 1.", "The rows of b are n apart.")
	dst, a, b, left, stride := param("dst"), param("a"), param("b"), param("k"), param("n")
	build.SHLQ(operand.U8(3), stride)
	sums, x := registers(vectors), build.YMM()
	for _, s := range sums {
		build.VXORPD(s, s, s)
	}
	build.Label("loop")
	build.VBROADCASTSD(operand.Mem{Base: a}, x)
	for j, s := range sums {
		build.VFMADD231PD(operand.Mem{Base: b, Disp: 32 * j}, x, s)
	}
	build.ADDQ(operand.U8(8), a)
	build.ADDQ(stride, b)
	build.DECQ(left)
	build.JNZ(operand.LabelRef("loop"))
	for j, s := range sums {
		build.VMOVUPD(s, operand.Mem{Base: dst, Disp: 32 * j})
	}
	build.VZEROUPPER()
	build.RET()
}

func param(name string) reg.Register { return build.Load(build.Param(name), build.GP64()) }

func registers(n int) []reg.VecVirtual {
	v := make([]reg.VecVirtual, n)
	for i := range v {
		v[i] = build.YMM()
	}
	return v
}
