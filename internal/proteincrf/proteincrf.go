// Package proteincrf holds weights for aligning proteins with package paircrf.
//
// Beside a table of scores, a small network reads the residues around each
// position. It says how readily a gap opens there, and gives features whose dot
// product is added to the score of a match, so that like surroundings attract.
// The command in the folder train fits all of it to curated alignments.
package proteincrf

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/paircrf"
)

// The sizes of the model.
const (
	Letters  = 20 // ARNDCQEGHILKMFPSTWYV
	Traits   = 6  // numbers that stand for a letter
	Reach    = 6  // residues seen on each side
	Window   = (2*Reach + 1) * Traits
	Hidden   = 16
	Features = 6
)

// The outputs of the network, after the features.
const (
	Bias = Features + iota
	LogFlex
	Outputs
)

// A Model is a set of weights. Scores are in bits.
type Model struct {
	Scores [Letters][Letters]float64
	Gaps   [2]paircrf.Gap
	Trait  [Letters][Traits]float64
	Filter [Hidden][Window + 1]float64 // the last is a constant
	Output [Outputs][Hidden]float64
}

// A Reading is what the network makes of a sequence.
type Reading struct {
	Traits []float64 // of each residue, with zeros for Reach more at both ends
	Hidden [][Hidden]float64
	Output [][Outputs]float64
}

// Read runs the network. A letter from [Letters] up is an unknown residue.
func (m *Model) Read(letters []int32) Reading {
	n := len(letters)
	r := Reading{make([]float64, (n+2*Reach)*Traits), make([][Hidden]float64, n), make([][Outputs]float64, n)}
	for i, letter := range letters {
		if letter < Letters {
			copy(r.Traits[(i+Reach)*Traits:], m.Trait[letter][:])
		}
	}
	for i := range letters {
		for h := range m.Filter {
			sum := m.Filter[h][Window] + floats.Dot(m.Filter[h][:Window], r.Traits[i*Traits:][:Window])
			r.Hidden[i][h] = sum / math.Sqrt(1+sum*sum)
		}
		for o := range m.Output {
			r.Output[i][o] = floats.Dot(m.Output[o][:], r.Hidden[i][:])
		}
	}
	return r
}

// Sequence returns letters with all that the model sees around them.
func (m *Model) Sequence(letters []int32) paircrf.Sequence {
	var planes [Outputs][]float32
	for o := range planes {
		planes[o] = make([]float32, len(letters))
	}
	for i, out := range m.Read(letters).Output {
		out[LogFlex] = math.Exp2(out[LogFlex])
		for o, value := range out {
			planes[o][i] = float32(value)
		}
	}
	return paircrf.Sequence{Letters: letters, Features: planes[:Features], Bias: planes[Bias], Flex: planes[LogFlex]}
}
