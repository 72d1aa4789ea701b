package indel

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// A bitRow says at which sites one node has a residue.
type bitRow []uint64

func newBitRow(sites int) bitRow { return make(bitRow, (sites+63)/64) }

func (r bitRow) has(site int) bool { return r[site>>6]>>(site&63)&1 != 0 }

func (r bitRow) set(site int) { r[site>>6] |= 1 << (site & 63) }

func (r bitRow) unset(site int) { r[site>>6] &^= 1 << (site & 63) }

func (r bitRow) count() (n int) {
	for _, word := range r {
		n += bits.OnesCount64(word)
	}
	return n
}

func (r bitRow) contains(other bitRow) bool {
	return slices.EqualFunc(r, other, func(mine, theirs uint64) bool { return theirs&^mine == 0 })
}

// next returns the first member from site on, or -1.
func (r bitRow) next(site int) int {
	for i, mask := site>>6, ^uint64(0)<<(site&63); i < len(r); i, mask = i+1, ^uint64(0) {
		if word := r[i] & mask; word != 0 {
			return i<<6 + bits.TrailingZeros64(word)
		}
	}
	return -1
}

// previous returns the last member before site, or -1.
func (r bitRow) previous(site int) int {
	for i, mask := site>>6, uint64(1)<<(site&63)-1; i >= 0; i, mask = i-1, ^uint64(0) {
		if word := r[i] & mask; word != 0 {
			return i<<6 + bits.Len64(word) - 1
		}
	}
	return -1
}

// tallyRow adds row to the sites that were seen at least once and at least twice.
func tallyRow(once, twice, row bitRow) {
	for i, word := range row {
		twice[i] |= once[i] & word
		once[i] |= word
	}
}

// A history has a row for each node of a tree.
type history []bitRow

func newHistory(nodes, sites int) history {
	h := make(history, nodes)
	for v := range h {
		h[v] = newBitRow(sites)
	}
	return h
}

func (h history) clone() history {
	c := make(history, len(h))
	for v, row := range h {
		c[v] = slices.Clone(row)
	}
	return c
}

func (h history) appendTo(b []byte) []byte {
	for _, row := range h {
		for _, word := range row {
			b = binary.LittleEndian.AppendUint64(b, word)
		}
	}
	return b
}
