package ctmc

import "gonum.org/v1/gonum/floats"

// Stats holds the sufficient statistics of a set of substitution histories, or
// their expected values. The log-likelihood of the histories is
//
//	Σ Start_i·ln π_i + Σ Jumps_ij·ln Q_ij + Σ Dwell_i·Q_ii.
type Stats struct {
	Start []float64 `json:"start"` // histories that begin in each state
	Dwell []float64 `json:"dwell"` // time spent in each state
	Jumps []float64 `json:"jumps"` // changes from i to j at [i*size+j]; the diagonal is 0
}

// NewStats returns zero statistics for an alphabet of the given size.
func NewStats(size int) Stats {
	return Stats{Start: make([]float64, size), Dwell: make([]float64, size), Jumps: make([]float64, size*size)}
}

// Add adds other, which must have the same size, to s.
func (s Stats) Add(other Stats) {
	floats.Add(s.Start, other.Start)
	floats.Add(s.Dwell, other.Dwell)
	floats.Add(s.Jumps, other.Jumps)
}

// Scale multiplies every statistic by f.
func (s Stats) Scale(f float64) {
	floats.Scale(f, s.Start)
	floats.Scale(f, s.Dwell)
	floats.Scale(f, s.Jumps)
}

// Reset sets every statistic to 0.
func (s Stats) Reset() {
	clear(s.Start)
	clear(s.Dwell)
	clear(s.Jumps)
}

// Clone returns a copy that shares no memory with s.
func (s Stats) Clone() Stats {
	c := NewStats(len(s.Start))
	c.Add(s)
	return c
}
