package geneflow

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/ramus-phylo/ramus/internal/mixsum"
	"github.com/ramus-phylo/ramus/internal/parallel"
)

// mixture is the likelihood that both models share: a weighted sum over fixed
// genealogies, the nodes. In a node two sisters meet at time u and meet the
// third tip at v, so the expected lengths are u, u, v and v − u, with the total
// T = u + 2v. Given a node, the counts are Poisson.
//
// A model fills in u, v, logWeight and shape, calls evaluate, and applies the
// chain rule to du, dv, mass and dShape.
type mixture struct {
	*dataset
	spans [3]span // the nodes that each topology may have; they can overlap

	u, v      []float64
	logWeight [3][]float64 // by topology, over its span
	shape     float64      // of the gamma rates, if the dataset has them

	du, dv []float64    // derivatives of lnL
	mass   [3][]float64 // posterior number of loci, the derivative by logWeight
	dShape float64

	total   []float64    // T
	table   [3][]float64 // rows ln u, ln v, ln(v − u) and logWeight
	offsets [4]int       // of each topology in the spans laid end to end
	chunks  []chunk
	workers []worker
}

// span is a range of nodes, whose ends are multiples of mixsum.Lanes.
type span struct{ lo, hi int }

func (s span) of(nodes []float64) []float64 { return nodes[s.lo:s.hi] }

// dataset is the loci in the form that the kernels take.
type dataset struct {
	observations []observation // ordered so that equal exposures are adjacent
	// gamma says that each locus's rate is gamma with mean 1 and is integrated
	// out. Otherwise it is known, and part of the exposure.
	gamma    bool
	constant float64    // the part of lnL that no parameter touches
	totals   []repeated // the loci by their number of substitutions
	threads  int
}

type observation struct {
	index    int // in the caller's loci
	topology Topology
	exposure float64
	counts   [4]float64
	total    float64
}

type repeated struct{ value, times float64 }

// topologies returns the range of those that the locus allows.
func (o *observation) topologies() (first, last Topology) {
	if o.topology == Unresolved {
		return AB, BC
	}
	return o.topology, o.topology
}

func newDataset(loci []Locus, gamma bool, threads int) *dataset {
	d := &dataset{observations: make([]observation, len(loci)), gamma: gamma, threads: threads}
	meanDepth := 0.0
	for i := range loci {
		meanDepth += loci[i].Depth / float64(len(loci))
	}
	totals := map[float64]float64{}
	for i := range loci {
		l := &loci[i]
		o := observation{index: i, topology: l.Topology, exposure: float64(l.Sites), counts: l.counts()}
		if !gamma {
			o.exposure *= l.Depth / meanDepth
		}
		for _, n := range o.counts {
			if n > 0 {
				o.total += n
				d.constant += n*math.Log(o.exposure) - logGamma(n+1)
			}
		}
		totals[o.total]++
		d.observations[i] = o
	}
	for _, n := range slices.Sorted(maps.Keys(totals)) {
		d.totals = append(d.totals, repeated{n, totals[n]})
	}
	slices.SortFunc(d.observations, func(a, b observation) int {
		if gamma && a.exposure != b.exposure {
			return cmp.Compare(a.exposure, b.exposure)
		}
		return cmp.Or(cmp.Compare(a.topology, b.topology), cmp.Compare(a.index, b.index))
	})
	return d
}

func logGamma(x float64) float64 {
	v, _ := math.Lgamma(x)
	return v
}

// chunk is a run of loci with its own sums. The division into chunks does not
// depend on the number of threads, so neither does any rounding.
type chunk struct {
	observations  []observation
	logLikelihood float64
	cost          float64   // summed over the posteriors
	sums          []float64 // the rows of mixsum.Tally for each topology in turn
}

const sumRows = 5

// worker is one thread's scratch memory.
type worker struct {
	// The probability of the counts falls with T as exp(−coef[3]·cost): cost is
	// T itself for a known rate, and ln(1 + T·exposure/shape) for a gamma rate.
	cost, slope []float64
	exposure    float64 // that cost and its slope by T were computed for
	coef        [3][4]float64
	z           []float64 // the locus's posterior over the spans, not normalized
}

func newMixture(d *dataset, nodes int, spans [3]span) *mixture {
	vector := func() []float64 { return make([]float64, nodes) }
	m := &mixture{dataset: d, spans: spans, u: vector(), v: vector(), du: vector(), dv: vector(), total: vector()}
	for t, s := range spans {
		n := s.hi - s.lo
		m.offsets[t+1] = m.offsets[t] + n
		m.table[t], m.mass[t] = make([]float64, 4*n), make([]float64, n)
		m.logWeight[t] = m.table[t][3*n:]
	}
	const minChunk, maxChunks = 128, 128
	for part := range slices.Chunk(d.observations, max(minChunk, len(d.observations)/maxChunks+1)) {
		m.chunks = append(m.chunks, chunk{observations: part, sums: make([]float64, sumRows*m.offsets[3])})
	}
	m.workers = make([]worker, parallel.Workers(d.threads, len(m.chunks)))
	for i := range m.workers {
		m.workers[i] = worker{cost: vector(), slope: slices.Repeat([]float64{1}, nodes), z: make([]float64, m.offsets[3])}
	}
	return m
}

// prepare fills the tables. It reports false for parameters so extreme that the
// likelihood cannot be computed.
func (m *mixture) prepare() bool {
	const huge = 1e30
	for i, u := range m.u {
		if valid := 0 < u && u <= m.v[i] && m.v[i] < huge; !valid {
			return false
		}
		m.total[i] = u + 2*m.v[i]
	}
	for t, s := range m.spans {
		n := s.hi - s.lo
		for i, u := range s.of(m.u) {
			m.table[t][i], m.table[t][n+i], m.table[t][2*n+i] = math.Log(u), math.Log(m.v[s.lo+i]), math.Log(m.internal(s.lo+i))
		}
		if floats.HasNaN(m.logWeight[t]) {
			return false
		}
	}
	for i := range m.workers {
		m.workers[i].exposure = -1
		copy(m.workers[i].cost, m.total)
	}
	return !m.gamma || m.shape > 1/huge
}

// internal returns v − u, which must not round to 0 as θ runs to its bound.
func (m *mixture) internal(i int) float64 { return max(m.v[i]-m.u[i], 0x1p-53*m.v[i]) }

// weigh leaves the posterior of a locus in w.z. It returns the sum of that, and
// the logarithm of the factor that was taken out of it.
func (m *mixture) weigh(w *worker, o *observation) (sum, logScale float64) {
	rate := o.exposure
	if m.gamma {
		rate = m.shape + o.total
		if w.exposure != o.exposure {
			w.exposure = o.exposure
			mixsum.Log1p(w.cost, w.slope, m.total, o.exposure/m.shape)
		}
	}
	first, last := o.topologies()
	logScale = math.Inf(-1)
	for t := first; t <= last; t++ {
		third, internal := o.counts[t.third()], o.counts[3]
		w.coef[t] = [4]float64{o.total - third - internal, third, internal, rate}
		logScale = max(logScale, mixsum.Score(m.part(w.z, t), m.table[t], m.spans[t].of(w.cost), &w.coef[t]))
	}
	return mixsum.Exp(w.z[m.offsets[first]:m.offsets[last+1]], logScale), logScale
}

// part returns one topology's part of z.
func (m *mixture) part(z []float64, t Topology) []float64 { return z[m.offsets[t]:m.offsets[t+1]] }

func (m *mixture) forChunks(do func(*worker, *chunk)) {
	// A pass is short, and it is the search that watches the caller's context.
	_ = parallel.For(context.Background(), len(m.workers), len(m.chunks), func(worker, i int) error {
		do(&m.workers[worker], &m.chunks[i])
		return nil
	})
}

func (m *mixture) tally(w *worker, c *chunk) {
	clear(c.sums)
	logLikelihood, product, cost := 0.0, 1.0, 0.0
	for i := range c.observations {
		o := &c.observations[i]
		sum, logScale := m.weigh(w, o)
		logLikelihood += logScale
		// Each sum is at least 1, so many can share one logarithm.
		if product *= sum; product > 1e200 {
			logLikelihood, product = logLikelihood+math.Log(product), 1
		}
		for t, last := o.topologies(); t <= last; t++ {
			s := m.spans[t]
			cost += mixsum.Tally(c.sums[sumRows*m.offsets[t]:], m.part(w.z, t), s.of(w.cost), s.of(w.slope), &w.coef[t], 1/sum)
		}
	}
	c.logLikelihood, c.cost = logLikelihood+math.Log(product), cost
}

// evaluate returns lnL, or NaN, and sets the derivatives.
func (m *mixture) evaluate() float64 {
	if !m.prepare() {
		return math.NaN()
	}
	m.forChunks(m.tally)
	all := &m.chunks[0]
	for _, c := range m.chunks[1:] {
		all.logLikelihood += c.logLikelihood
		all.cost += c.cost
		floats.Add(all.sums, c.sums)
	}

	clear(m.du)
	clear(m.dv)
	expected := 0.0 // substitutions, given the data
	for t, s := range m.spans {
		n, sums := s.hi-s.lo, all.sums[sumRows*m.offsets[t]:]
		for j := range n {
			i := s.lo + j
			sisters, third, internal, exposure := sums[j], sums[n+j], sums[2*n+j], sums[3*n+j]
			stretch := internal / m.internal(i)
			m.du[i] += sisters/m.u[i] - stretch - exposure
			m.dv[i] += third/m.v[i] + stretch - 2*exposure
			expected += exposure * m.total[i]
		}
		copy(m.mass[t], sums[4*n:])
	}

	logLikelihood := m.constant + all.logLikelihood
	if k := m.shape; m.gamma {
		m.dShape = expected/k - all.cost
		logGammaK, digammaK := logGamma(k), mathext.Digamma(k)
		for _, n := range m.totals {
			logLikelihood += n.times * (logGamma(k+n.value) - logGammaK - n.value*math.Log(k))
			m.dShape += n.times * (mathext.Digamma(k+n.value) - digammaK - n.value/k)
		}
	}
	return logLikelihood
}

// posteriors returns a row of the given width for each locus, after evaluate.
// add puts the posterior z of one topology's nodes into a row.
func (m *mixture) posteriors(width int, add func(row []float64, t Topology, z []float64)) [][]float64 {
	rows := slices.Collect(slices.Chunk(make([]float64, width*len(m.observations)), width))
	m.forChunks(func(w *worker, c *chunk) {
		for i := range c.observations {
			o := &c.observations[i]
			sum, _ := m.weigh(w, o)
			for t, last := o.topologies(); t <= last; t++ {
				add(rows[o.index], t, m.part(w.z, t))
			}
			floats.Scale(1/sum, rows[o.index])
		}
	})
	return rows
}
