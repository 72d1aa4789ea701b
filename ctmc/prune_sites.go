package ctmc

import "context"

// Sites describes each site of an alignment under a fitted model.
type Sites struct {
	LogLikelihoods []float64
	// Rates holds the posterior mean of each site's rate, in substitutions per
	// unit of branch length: the empirical Bayes estimate.
	Rates []float64
	// Posteriors holds, for each site, the probability of each class of the
	// mixture. Sites with one pattern share a slice.
	Posteriors [][]float64
}

// Sites returns the likelihood, rate and class posteriors of each site.
func (p *Pruner) Sites(ctx context.Context, m *Mixture, lengths []float64) (Sites, error) {
	e, err := p.evaluate(ctx, m, lengths, true)
	if err != nil {
		return Sites{}, err
	}
	n := p.data.Len()
	logLikelihoods, rates, posteriors := make([]float64, n), make([]float64, n), make([][]float64, n)
	_, err = e.eachBlock(ctx, func(w *worker) {
		for i, logLikelihood := range w.logLikelihoods {
			pattern := w.block.first + i
			logLikelihoods[pattern], posteriors[pattern] = logLikelihood, make([]float64, m.Len())
			for k, c := range m.classes {
				share := w.posteriors[k*w.block.size+i]
				posteriors[pattern][k] = share
				rates[pattern] += share * c.Rate * c.Model.meanRate
			}
		}
	}, nil)
	if err != nil {
		return Sites{}, err
	}
	return Sites{bySite(p.data, logLikelihoods), bySite(p.data, rates), bySite(p.data, posteriors)}, nil
}

func bySite[T any](data *Patterns, byPattern []T) []T {
	values := make([]T, data.Sites())
	for site, pattern := range data.ofSite {
		values[site] = byPattern[pattern]
	}
	return values
}

// Marginals holds the posterior distribution of the state at each inner node
// and site, given all the tips and summed over classes: the marginal
// reconstruction of Yang, Kumar and Nei (1995).
type Marginals struct {
	byNode [][]float64 // by pattern, then state
	ofSite []int
	size   int
}

// At returns the probability of each state at a node and site, or nil if the
// node is a tip. The caller must not change it.
func (m *Marginals) At(node, site int) []float64 {
	if m.byNode[node] == nil {
		return nil
	}
	return m.byNode[node][m.ofSite[site]*m.size:][:m.size:m.size]
}

// Marginals reconstructs the states of the inner nodes. The result takes 8 bytes
// for each inner node, pattern and state.
func (p *Pruner) Marginals(ctx context.Context, m *Mixture, lengths []float64) (*Marginals, error) {
	// Patterns that agree below a node differ above it, so none may be merged.
	e, err := p.evaluate(ctx, m, lengths, false)
	if err != nil {
		return nil, err
	}
	byStep := make([][]float64, len(e.plan.steps))
	for s, st := range e.plan.steps {
		if len(st.kids) > 0 && st.node >= 0 {
			byStep[s] = make([]float64, p.data.Len()*e.size)
		}
	}
	if _, err := e.eachBlock(ctx, func(w *worker) { w.down(byStep) }, nil); err != nil {
		return nil, err
	}
	result := &Marginals{ofSite: p.data.ofSite, size: e.size}
	for _, s := range e.plan.stepOf {
		result.byNode = append(result.byNode, byStep[s])
	}
	return result, nil
}
