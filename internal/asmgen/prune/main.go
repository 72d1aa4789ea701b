// Command prune writes the AVX2 kernels of package internal/prune.
package main

//go:generate go run . -out ../../prune/kernel_amd64.s -stubs ../../prune/stubs_amd64.go -pkg prune

import (
	"fmt"

	b "github.com/mmcloughlin/avo/build"
	op "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	lanes    = 4  // float64 values in a vector
	vecBytes = 32 // bytes in a vector
	tileRows = 4
)

func main() {
	b.ConstraintExpr("amd64,!purego")
	for _, vectors := range []int{2, 3} {
		panel(vectors)
	}
	mul4()
	outer4()
	for _, width := range []int{4, 20, 0} {
		join(width)
		split(width)
	}
	b.Generate()
}

func load(name string) reg.Register { return b.Load(b.Param(name), b.GP64()) }

// loadBytes loads a count of float64 values as a count of bytes.
func loadBytes(name string) reg.Register {
	r := load(name)
	b.SHLQ(op.U8(3), r)
	return r
}

func at(base reg.Register, vector int) op.Mem {
	return op.Mem{Base: base, Disp: vector * vecBytes}
}

func zeros(n int) []reg.VecVirtual {
	v := make([]reg.VecVirtual, n)
	for i := range v {
		v[i] = b.YMM()
		b.VXORPD(v[i], v[i], v[i])
	}
	return v
}

// repeat emits a loop whose body runs count times, at least once.
func repeat(label string, count reg.Register, body func()) {
	b.Label(label)
	body()
	b.DECQ(count)
	b.JNZ(op.LabelRef(label))
}

func finish() {
	b.VZEROUPPER()
	b.RET()
}

// panel multiplies a by a few columns of b. Four rows by three vectors fill
// the sixteen registers: twelve sums, three of b and one broadcast of a.
func panel(vectors int) {
	name := fmt.Sprint("panel", vectors*lanes)
	b.TEXT(name, b.NOSPLIT, "func(dst, a, b *float64, tiles, depth, aRow, aCol, stride int, add bool)")
	b.Pragma("noescape")
	b.Doc(fmt.Sprintf("%s stores or adds %d columns of a·b, for 4·tiles rows.", name, vectors*lanes),
		"Entry (i, k) of a is at i·aRow + k·aCol; rows of b and dst are stride apart.")
	dst, a, tiles := load("dst"), load("a"), load("tiles")
	aRow, aCol, stride := loadBytes("aRow"), loadBytes("aCol"), loadBytes("stride")
	aRow3 := b.GP64()
	b.LEAQ(op.Mem{Base: aRow, Index: aRow, Scale: 2}, aRow3)
	repeat("tile", tiles, func() {
		sums := zeros(tileRows * vectors)
		ak, bk, depth := b.GP64(), load("b"), load("depth")
		b.MOVQ(a, ak)
		repeat("term", depth, func() {
			row := make([]reg.VecVirtual, vectors)
			for j := range row {
				row[j] = b.YMM()
				b.VMOVUPD(at(bk, j), row[j])
			}
			for i, entry := range []op.Mem{
				{Base: ak},
				{Base: ak, Index: aRow, Scale: 1},
				{Base: ak, Index: aRow, Scale: 2},
				{Base: ak, Index: aRow3, Scale: 1},
			} {
				x := b.YMM()
				b.VBROADCASTSD(entry, x)
				for j := range row {
					b.VFMADD231PD(row[j], x, sums[i*vectors+j])
				}
			}
			b.ADDQ(aCol, ak)
			b.ADDQ(stride, bk)
		})
		add := b.Load(b.Param("add"), b.GP8())
		b.TESTB(add, add)
		b.JZ(op.LabelRef("store"))
		old := b.GP64()
		b.MOVQ(dst, old)
		for i := range tileRows {
			for j := range vectors {
				b.VADDPD(at(old, j), sums[i*vectors+j], sums[i*vectors+j])
			}
			b.ADDQ(stride, old)
		}
		b.Label("store")
		for i := range tileRows {
			for j := range vectors {
				b.VMOVUPD(sums[i*vectors+j], at(dst, j))
			}
			b.ADDQ(stride, dst)
		}
		b.LEAQ(op.Mem{Base: a, Index: aRow, Scale: tileRows}, a)
	})
	finish()
}

func mul4() {
	b.TEXT("mul4", b.NOSPLIT, "func(dst, a, b *float64, tiles int)")
	b.Pragma("noescape")
	b.Doc("mul4 stores a·b for 4·tiles rows of width 4, with b held in registers.")
	dst, a, matrix, tiles := load("dst"), load("a"), load("b"), load("tiles")
	var rows [lanes]reg.VecVirtual
	for k := range rows {
		rows[k] = b.YMM()
		b.VMOVUPD(at(matrix, k), rows[k])
	}
	repeat("tile", tiles, func() {
		for i := range tileRows {
			sum, x := b.YMM(), b.YMM()
			b.VBROADCASTSD(at(a, i), x)
			b.VMULPD(rows[0], x, sum)
			for k := 1; k < lanes; k++ {
				b.VBROADCASTSD(at(a, i).Offset(8*k), x)
				b.VFMADD231PD(rows[k], x, sum)
			}
			b.VMOVUPD(sum, at(dst, i))
		}
		b.ADDQ(op.U32(tileRows*vecBytes), a)
		b.ADDQ(op.U32(tileRows*vecBytes), dst)
	})
	finish()
}

// outer4 keeps two sets of sums, which hides the latency of the additions.
func outer4() {
	b.TEXT("outer4", b.NOSPLIT, "func(dst, a, b *float64, pairs int)")
	b.Pragma("noescape")
	b.Doc("outer4 adds aᵀ·b for 2·pairs rows of width 4.")
	dst, left, right, pairs := load("dst"), load("a"), load("b"), load("pairs")
	sums := zeros(2 * lanes)
	repeat("pair", pairs, func() {
		for i := range 2 {
			row, x := b.YMM(), b.YMM()
			b.VMOVUPD(at(right, i), row)
			for k := range lanes {
				b.VBROADCASTSD(at(left, i).Offset(8*k), x)
				b.VFMADD231PD(row, x, sums[i*lanes+k])
			}
		}
		b.ADDQ(op.U8(2*vecBytes), left)
		b.ADDQ(op.U8(2*vecBytes), right)
	})
	for k := range lanes {
		b.VADDPD(sums[lanes+k], sums[k], sums[k])
		b.VADDPD(at(dst, k), sums[k], sums[k])
		b.VMOVUPD(sums[k], at(dst, k))
	}
	finish()
}

// rowWalk emits the loops over rows of one width: unrolled if the width is
// known here, and counted at run time if it is 0.
type rowWalk struct {
	width  int
	stride reg.Register // in bytes
}

func (w rowWalk) name(kernel string) string {
	if w.width == 0 {
		return kernel + "Any"
	}
	return fmt.Sprint(kernel, w.width)
}

// offset reads the next row number from list and returns that row's place.
func (w rowWalk) offset(list reg.Register) reg.Register {
	r := b.GP64()
	b.MOVWQZX(op.Mem{Base: list}, r)
	b.ADDQ(op.U8(2), list)
	b.IMULQ(w.stride, r)
	return r
}

// columns calls body for each vector of a row, with the displacement from the
// row's own pointer and from the offsets. It leaves own at the next row.
func (w rowWalk) columns(own, i, j reg.Register, body func(disp int)) {
	if w.width != 0 {
		for v := range w.width / lanes {
			body(v * vecBytes)
		}
		b.ADDQ(w.stride, own)
		return
	}
	left := b.GP64()
	b.MOVQ(w.stride, left)
	b.Label("column")
	body(0)
	for _, r := range []reg.Register{own, i, j} {
		b.ADDQ(op.U8(vecBytes), r)
	}
	b.SUBQ(op.U8(vecBytes), left)
	b.JNZ(op.LabelRef("column"))
}

func indexed(base, offset reg.Register, disp int) op.Mem {
	return op.Mem{Base: base, Index: offset, Scale: 1, Disp: disp}
}

func join(width int) {
	w := rowWalk{width: width}
	b.TEXT(w.name("join"), b.NOSPLIT, "func(dst, a, b *float64, ia, ib *uint16, rows, stride int, low float64) bool")
	b.Pragma("noescape")
	b.Doc(w.name("join") + " is the vector form of joinGo.")
	dst, left, right, ia, ib, rows := load("dst"), load("a"), load("b"), load("ia"), load("ib"), load("rows")
	w.stride = loadBytes("stride")
	low, found := b.YMM(), b.GP32()
	b.VBROADCASTSD(b.Load(b.Param("low"), b.XMM()), low)
	b.XORL(found, found)
	repeat("row", rows, func() {
		i, j := w.offset(ia), w.offset(ib)
		peak := zeros(1)[0]
		w.columns(dst, i, j, func(disp int) {
			x := b.YMM()
			b.VMOVUPD(indexed(left, i, disp), x)
			b.VMULPD(indexed(right, j, disp), x, x)
			b.VMOVUPD(x, op.Mem{Base: dst, Disp: disp})
			b.VMAXPD(x, peak, peak)
		})
		const greaterOrEqual = 0x1d
		mask := b.GP32()
		b.VCMPPD(op.U8(greaterOrEqual), low, peak, peak)
		b.VMOVMSKPD(peak, mask)
		b.DECL(mask) // negative only if no lane reached low
		b.ORL(mask, found)
	})
	b.SHRL(op.U8(31), found)
	b.Store(found.As8(), b.ReturnIndex(0))
	finish()
}

func split(width int) {
	w := rowWalk{width: width}
	b.TEXT(w.name("split"), b.NOSPLIT, "func(toA, toB, d, a, b *float64, ia, ib *uint16, rows, stride int)")
	b.Pragma("noescape")
	b.Doc(w.name("split") + " is the vector form of splitGo.")
	toA, toB, d, left, right := load("toA"), load("toB"), load("d"), load("a"), load("b")
	ia, ib, rows := load("ia"), load("ib"), load("rows")
	w.stride = loadBytes("stride")
	repeat("row", rows, func() {
		i, j := w.offset(ia), w.offset(ib)
		w.columns(d, i, j, func(disp int) {
			above, x, y := b.YMM(), b.YMM(), b.YMM()
			b.VMOVUPD(op.Mem{Base: d, Disp: disp}, above)
			b.VMOVUPD(indexed(right, j, disp), x)
			b.VMOVUPD(indexed(left, i, disp), y)
			b.VFMADD213PD(indexed(toA, i, disp), above, x)
			b.VFMADD213PD(indexed(toB, j, disp), above, y)
			b.VMOVUPD(x, indexed(toA, i, disp))
			b.VMOVUPD(y, indexed(toB, j, disp))
		})
	})
	finish()
}
