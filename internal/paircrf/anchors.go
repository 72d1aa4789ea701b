package paircrf

import (
	"cmp"
	"math"
	"slices"
)

// Anchors returns matches that any good alignment of two long and close sequences
// has, in order and some 100 residues apart. They are the middles of long words that
// occur once in each. Letters from states up are ambiguous. Other pairs get none.
func Anchors(x, y *Sequence, states int) []Match {
	const shortest, wordBits, spacing, leastShared = 500, 36, 100, 0.03
	n := min(len(x.Letters), len(y.Letters))
	if n < shortest || states < 2 {
		return nil
	}
	size := int32(math.Ceil(wordBits / math.Log2(float64(states))))
	xWords, yWords := words(x.Letters, states, size), words(y.Letters, states, size)
	inX, inY := uniquePlaces(xWords), uniquePlaces(yWords)
	var shared []Match
	for _, word := range xWords {
		if i, j := inX[word.code], inY[word.code]; i > 0 && j > 0 {
			shared = append(shared, Match{i - size/2, j - size/2, 1})
		}
	}
	// A few shared words may be a repeat or a moved piece.
	if shared = longestRising(shared); float64(len(shared)) < leastShared*float64(n) {
		return nil
	}
	anchors := shared[:1]
	for _, m := range shared {
		if last := anchors[len(anchors)-1]; min(m.I-last.I, m.J-last.J) >= spacing {
			anchors = append(anchors, m)
		}
	}
	return anchors
}

type word struct {
	code uint64
	end  int32 // the place after its last letter
}

func words(letters []int32, states int, size int32) (all []word) {
	code, length, past := uint64(0), int32(0), uint64(1)
	for range size {
		past *= uint64(states)
	}
	for i, letter := range letters {
		if code, length = (code*uint64(states)+uint64(letter))%past, length+1; int(letter) >= states {
			length = 0
		}
		if length >= size {
			all = append(all, word{code, int32(i + 1)})
		}
	}
	return all
}

// uniquePlaces returns the end of each word, or -1 for one that recurs.
func uniquePlaces(all []word) map[uint64]int32 {
	places := make(map[uint64]int32, len(all))
	for _, w := range all {
		if places[w.code] != 0 {
			w.end = -1
		}
		places[w.code] = w.end
	}
	return places
}

// longestRising returns the most matches that rise in J, keeping their order.
func longestRising(matches []Match) []Match {
	var tails []int // of the best chain of each length
	before := make([]int, len(matches))
	for k, m := range matches {
		length, _ := slices.BinarySearchFunc(tails, m.J, func(tail int, j int32) int { return cmp.Compare(matches[tail].J, j) })
		if length > 0 {
			before[k] = tails[length-1]
		}
		if length == len(tails) {
			tails = append(tails, k)
		}
		tails[length] = k
	}
	chain := make([]Match, len(tails))
	for length := len(tails) - 1; length >= 0; length-- {
		if chain[length] = matches[tails[length]]; length > 0 {
			tails[length-1] = before[tails[length]]
		}
	}
	return chain
}
