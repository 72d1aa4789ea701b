package em

import (
	"github.com/ramus-phylo/ramus/tkf"
)

func (l *pairLearner) Describe(m *tkf.Model) Description {
	d := Description{Parameters: describeRates(m.Rates(), "")}
	if l.opt.FitSubst != nil {
		d.Distributions = []Distribution{{Name: "frequencies", Rows: [][]float64{m.Subst().Freqs()}}}
	}
	return d
}

func describeRates(r tkf.Rates, suffix string) []Parameter {
	parameters := []Parameter{{"lambda" + suffix, r.Lambda}, {"mu" + suffix, r.Mu}}
	if r.R > 0 {
		parameters = append(parameters, Parameter{"r" + suffix, r.R})
	}
	return parameters
}
