// Package kmer compares unaligned sequences by the short words that they share.
package kmer

import "math/bits"

// Sets holds the words of several sequences, hashed into one bit set each.
type Sets struct {
	bits   []uint64
	stride int
	sizes  []int
}

// New indexes sequences over the given number of states. Words with any other
// symbol are left out. They are made just long enough that most are absent
// from a sequence of average length.
func New[S ~uint16](sequences [][]S, states int) *Sets {
	total := 0
	for _, s := range sequences {
		total += len(s)
	}
	mean := total/max(len(sequences), 1) + 1
	k, words := 1, states
	for ; words < 4*mean; words *= states {
		k++
	}
	logBits := min(max(bits.Len(uint(4*mean)), 9), 18)
	sets := &Sets{stride: 1 << logBits / 64, sizes: make([]int, len(sequences))}
	sets.bits = make([]uint64, len(sequences)*sets.stride)

	for i, s := range sequences {
		set := sets.of(i)
		word, length := 0, 0
		for j, c := range s {
			if int(c) >= states {
				word, length = 0, 0
				continue
			}
			word = word*states + int(c)
			if length++; length > k {
				word -= int(s[j-k]) * words
			}
			if length >= k {
				hash := uint64(word) * 0x9e3779b97f4a7c15 >> (64 - logBits)
				set[hash/64] |= 1 << (hash % 64)
			}
		}
		sets.sizes[i] = shared(set, set)
	}
	return sets
}

// Distance returns the fraction of their words that sequences i and j do not
// share (one minus Dice's coefficient), or 0 if neither has any.
func (s *Sets) Distance(i, j int) float32 {
	total := s.sizes[i] + s.sizes[j]
	return float32(total-2*shared(s.of(i), s.of(j))) / float32(max(total, 1))
}

func (s *Sets) of(i int) []uint64 { return s.bits[i*s.stride:][:s.stride] }

func shared(a, b []uint64) (n int) {
	for k, word := range b[:len(a)] {
		n += bits.OnesCount64(a[k] & word)
	}
	return n
}
