package main

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/paircrf"
	"github.com/ramus-phylo/ramus/internal/proteincrf"
)

// An example is a sequence with its reference columns and the network's reading.
type example struct {
	letters []int32
	columns []int // of the reference, or -1 where it is not trusted
	proteincrf.Reading
	flex  []float64
	slope [][proteincrf.Outputs]float64 // of the log-likelihood in the outputs
}

// A lattice runs Forward-Backward on a pair, in plain double precision, and adds
// up the slope of the log-likelihood: in the scores, in log₂ of the gaps'
// weights, and in the examples' outputs.
type lattice struct {
	model, slope *proteincrf.Model
	x, y         *example
	nodes        []node
}

// A node holds the forward weights after some residues of each sequence.
type node struct {
	odds, match, total float64
	gap                [2][2]float64 // by kind, in x and in y
}

// compare returns the log₂ probability that an alignment holds all the
// reference's matches, and their number.
func (l *lattice) compare(x, y *example) (logProb float64, anchors int) {
	l.x, l.y = x, y
	i0, j0, j := 0, 0, 0
	for i, c := range x.columns {
		for j < len(y.columns) && y.columns[j] < c {
			j++
		}
		if c >= 0 && j < len(y.columns) && y.columns[j] == c {
			logProb += l.expect(i0, j0, i, j, 1) + l.score(i, j)
			l.countMatch(i, j, 1)
			i0, j0, anchors = i+1, j+1, anchors+1
		}
	}
	logProb += l.expect(i0, j0, len(x.letters), len(y.letters), 1)
	return logProb - l.expect(0, 0, len(x.letters), len(y.letters), -1), anchors
}

func (l *lattice) score(i, j int) float64 {
	f, g := &l.x.Output[i], &l.y.Output[j]
	sum := l.model.Scores[l.x.letters[i]][l.y.letters[j]] + f[proteincrf.Bias] + g[proteincrf.Bias]
	for k := range proteincrf.Features {
		sum += f[k] * g[k]
	}
	return sum
}

func (l *lattice) countMatch(i, j int, count float64) {
	l.slope.Scores[l.x.letters[i]][l.y.letters[j]] += count
	f, g, df, dg := &l.x.Output[i], &l.y.Output[j], &l.x.slope[i], &l.y.slope[j]
	for k := range proteincrf.Features {
		df[k] += count * g[k]
		dg[k] += count * f[k]
	}
	df[proteincrf.Bias] += count
	dg[proteincrf.Bias] += count
}

func overhang(k int) float64 {
	if k == 0 {
		return 1
	}
	a, b := paircrf.Overhangs[0], paircrf.Overhangs[1]
	return a.Open*math.Pow(a.Extend, float64(k-1)) + b.Open*math.Pow(b.Extend, float64(k-1))
}

// expect sums over the alignments of x[i0:i1] and y[j0:j1], adds sign times their
// expected counts to the slope, and returns log₂ of their weight. A match lies on
// each side of the stretch, unless the sequences end there.
func (l *lattice) expect(i0, j0, i1, j1 int, sign float64) float64 {
	n, m, gaps := i1-i0, j1-j0, l.model.Gaps
	if n+m == 0 {
		return 0
	}
	// Nodes have a border of zeros, above and to the left.
	width := m + 2
	l.nodes = slices.Grow(l.nodes[:0], (n+2)*width)[:(n+2)*width]
	clear(l.nodes)
	at := func(i, j int) int { return (i+1)*width + j + 1 }
	flex := func(i, j int) float64 {
		if i0+i == 0 || j0+j == 0 {
			return 0
		}
		return l.x.flex[i0+i-1] * l.y.flex[j0+j-1]
	}
	// The weight of ending, from a match and from any state.
	ending := func(i, j int) (match, all float64) {
		switch free := i1 == len(l.x.letters); {
		case free && (i == n || j == m):
			return overhang(n - i + m - j), 0
		case i == n && j == m:
			return 0, 1
		}
		return 0, 0
	}

	// Each node hands on the weight of one more residue in each gap.
	total := 0.0
	for i := range n + 1 {
		for j := range m + 1 {
			k := at(i, j)
			v, up, left := &l.nodes[k], &l.nodes[k-width], &l.nodes[k-1]
			switch {
			case i > 0 && j > 0:
				v.odds = float64(paircrf.Odds(float32(l.score(i0+i-1, j0+j-1))))
				v.match = v.odds * l.nodes[k-width-1].total
			case i0 == 0:
				v.total = overhang(i + j)
			case i+j == 0:
				v.match = 1
			}
			v.total += v.match
			opening := v.match * flex(i, j)
			for c, g := range &gaps {
				v.total += up.gap[c][0] + left.gap[c][1]
				v.gap[c][0] = g.Open*opening + g.Extend*up.gap[c][0]
				v.gap[c][1] = g.Open*opening + g.Extend*left.gap[c][1]
			}
			if i == n || j == m {
				match, all := ending(i, j)
				total += match*v.match + all*v.total
			}
		}
	}

	below := make([]node, m+2) // backward weights; match includes the odds
	for i := n; i >= 0; i-- {
		var right [2]float64
		diagonal := 0.0
		for j := m; j >= 0; j-- {
			k := at(i, j)
			v, b := &l.nodes[k], &below[j]
			onward, match := diagonal, 0.0
			if i == n || j == m {
				match, onward = ending(i, j)
				match, onward = match*sign/total, onward*sign/total
			}
			match += onward
			bend, opened := flex(i, j), 0.0
			for c, g := range &gaps {
				down := b.gap[c][0]
				opening := g.Open * bend * (down + right[c])
				l.slope.Gaps[c].Open += v.match * opening
				l.slope.Gaps[c].Extend += g.Extend * (l.nodes[k-width].gap[c][0]*down + l.nodes[k-1].gap[c][1]*right[c])
				opened += opening
				b.gap[c][0], right[c] = onward+g.Extend*down, onward+g.Extend*right[c]
			}
			match += opened
			diagonal, b.match = b.match, match*v.odds
			if count := match * v.match; math.Abs(count) > 1e-5 && bend > 0 {
				l.x.slope[i0+i-1][proteincrf.LogFlex] += opened * v.match
				l.y.slope[j0+j-1][proteincrf.LogFlex] += opened * v.match
				if i > 0 && j > 0 {
					l.countMatch(i0+i-1, j0+j-1, count)
				}
			}
		}
	}
	return math.Log2(total)
}

// read runs the network on e.
func (e *example) read(m *proteincrf.Model) {
	e.Reading, e.flex = m.Read(e.letters), e.flex[:0]
	e.slope = make([][proteincrf.Outputs]float64, len(e.letters))
	for _, out := range e.Output {
		e.flex = append(e.flex, math.Exp2(out[proteincrf.LogFlex]))
	}
}

// backpropagate adds the slope in the network's weights.
func (e *example) backpropagate(m, slope *proteincrf.Model) {
	const traits, window = proteincrf.Traits, proteincrf.Window
	dTraits := make([]float64, len(e.Traits))
	for i := range e.letters {
		var dHidden [proteincrf.Hidden]float64
		for o, d := range e.slope[i] {
			floats.AddScaled(slope.Output[o][:], d, e.Hidden[i][:])
			floats.AddScaled(dHidden[:], d, m.Output[o][:])
		}
		for h, d := range dHidden {
			rest := 1 - e.Hidden[i][h]*e.Hidden[i][h]
			d *= rest * math.Sqrt(rest)
			slope.Filter[h][window] += d
			floats.AddScaled(slope.Filter[h][:window], d, e.Traits[i*traits:][:window])
			floats.AddScaled(dTraits[i*traits:][:window], d, m.Filter[h][:window])
		}
	}
	for i, letter := range e.letters {
		floats.Add(slope.Trait[letter][:], dTraits[(i+proteincrf.Reach)*traits:][:traits])
	}
}
