package tkf

import (
	"fmt"
	"math"

	"github.com/ramus-phylo/ramus/internal/pairhmm"
	"github.com/ramus-phylo/ramus/seq"
)

// State is a state of the pair HMM.
type State uint8

// The states, which index [Transitions].
const (
	Start  State = pairhmm.S
	Match  State = pairhmm.M // a residue of each sequence
	Insert State = pairhmm.I // a residue of the descendant alone
	Delete State = pairhmm.D // a residue of the ancestor alone
	End    State = pairhmm.E
)

// String returns the state's initial.
func (s State) String() string {
	if s > End {
		return fmt.Sprintf("State(%d)", uint8(s))
	}
	return "SMIDE"[s : s+1]
}

// Transitions holds a probability or a count for each transition of the pair
// HMM, indexed [from][to].
type Transitions [5][5]float64

// AddScaled adds weight times other to n.
func (n *Transitions) AddScaled(weight float64, other *Transitions) {
	for from := Start; from < End; from++ {
		for to := Match; to <= End; to++ {
			n[from][to] += weight * other[from][to]
		}
	}
}

// LogProb returns Σ n·log a, the log probability of the counted transitions.
func (n *Transitions) LogProb(a *Transitions) float64 {
	sum := 0.0
	for from := Start; from < End; from++ {
		for to := Match; to <= End; to++ {
			sum += timesLog(n[from][to], a[from][to])
		}
	}
	return sum
}

func (n *Transitions) outOf(from State) float64 {
	return n[from][Match] + n[from][Insert] + n[from][Delete] + n[from][End]
}

func (n *Transitions) into(to State) float64 {
	return n[Start][to] + n[Match][to] + n[Insert][to] + n[Delete][to]
}

// timesLog returns n·log p, taking 0·log 0 as 0.
func timesLog(n, p float64) float64 {
	if n == 0 {
		return 0
	}
	return n * math.Log(p)
}

// Path is an alignment of two sequences: a Match, Insert or Delete for each
// column.
type Path []State

// PathOf returns the path of two aligned rows, leaving out the columns where
// both have a gap.
func PathOf(x, y []seq.Symbol) (Path, error) {
	if len(x) != len(y) {
		return nil, fmt.Errorf("tkf: aligned rows have %d and %d columns", len(x), len(y))
	}
	path := make(Path, 0, len(x))
	for k := range x {
		switch inX, inY := x[k] != seq.Gap, y[k] != seq.Gap; {
		case inX && inY:
			path = append(path, Match)
		case inX:
			path = append(path, Delete)
		case inY:
			path = append(path, Insert)
		}
	}
	return path, nil
}

// String returns the initials of the states, such as "MMDIM".
func (p Path) String() string {
	text := make([]byte, 0, len(p))
	for _, s := range p {
		text = append(text, s.String()...)
	}
	return string(text)
}

// Transitions counts the transitions along p, from Start to End. A path with a
// state that is no column, which [Path.Rows] refuses, has none at all.
func (p Path) Transitions() (n Transitions) {
	from := Start
	for _, to := range p {
		if to < Match || to > Delete {
			return Transitions{}
		}
		n[from][to]++
		from = to
	}
	n[from][End]++
	return n
}

// Rows returns x and y with the gaps of p put in.
func (p Path) Rows(x, y []seq.Symbol) (rowX, rowY []seq.Symbol, err error) {
	rowX, rowY = make([]seq.Symbol, len(p)), make([]seq.Symbol, len(p))
	i, j := 0, 0
	for k, s := range p {
		if s < Match || s > Delete {
			return nil, nil, fmt.Errorf("tkf: column %d of the path is %v", k+1, s)
		}
		rowX[k], rowY[k] = seq.Gap, seq.Gap
		if s != Insert {
			if i++; i <= len(x) {
				rowX[k] = x[i-1]
			}
		}
		if s != Delete {
			if j++; j <= len(y) {
				rowY[k] = y[j-1]
			}
		}
	}
	if i != len(x) || j != len(y) {
		return nil, nil, fmt.Errorf("tkf: the path aligns %d and %d residues, not %d and %d", i, j, len(x), len(y))
	}
	return rowX, rowY, nil
}
