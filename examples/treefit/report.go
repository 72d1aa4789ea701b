package main

import (
	"slices"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/examples/cli"
	"github.com/ramus-phylo/ramus/seq"
)

// report prints the fits, which are in order of BIC, and the first in detail.
func report(r *cli.Run, a seq.Alignment, fits []em.TreeResult) {
	best := fits[0]
	r.Printf("%d sequences, %d %s sites, %d distinct patterns.\n", len(a.Rows), best.Patterns.Sites(), best.Model.Alphabet(), best.Patterns.Len())
	if slices.Contains(a.Insert, true) {
		r.Printf("Insert columns were left out: %d.\n", a.Columns()-a.MatchColumns().Columns())
	}
	if best.Patterns.ConstantSites() == best.Patterns.Sites() {
		r.Printf("Warning: No site varies, so the data say nothing about the rates of change.\n")
	}
	table := r.Table("models.tsv", "model", "log_likelihood", "parameters", "aic", "bic", "aic_rank", "bic_rank", "converged")
	r.Printf("\n%-20s %15s %10s %14s %14s %9s\n", "model", "log-likelihood", "parameters", "BIC", "AIC", "AIC rank")
	var all []cli.Results
	for i, fit := range fits {
		rank, note := 1, ""
		for _, other := range fits {
			if other.AIC() < fit.AIC() {
				rank++
			}
		}
		if !fit.Converged {
			note = "  NOT CONVERGED"
		}
		table.Row(fit.Name, fit.LogLikelihood, fit.Parameters, fit.AIC(), fit.BIC(), rank, i+1, fit.Converged)
		r.Printf("%-20s %15.4f %10d %14.3f %14.3f %9d%s\n", fit.Name, fit.LogLikelihood, fit.Parameters, fit.BIC(), fit.AIC(), rank, note)
		all = append(all, cli.Results{
			"model": fit.Name, "log_likelihood": fit.LogLikelihood, "converged": fit.Converged, "iterations": fit.Iterations,
			"parameters": fit.Parameters, "aic": fit.AIC(), "bic": fit.BIC(), "tree_length": fit.Tree.Length(),
			"estimates": fit.Estimates, "at_bound": append([]em.Bound{}, fit.AtBound...),
		})
	}
	r.Summary(all[0])
	r.Summary(cli.Results{"models": all, "sequences": len(a.Rows), "sites": best.Patterns.Sites(), "patterns": best.Patterns.Len()})
	if len(fits) > 1 {
		r.Printf("\nThe estimates and files are for %s, the best by BIC.", best.Name)
	}
	r.Printf("\n")
	printEstimates(r, best)
}

func printEstimates(r *cli.Run, fit em.TreeResult) {
	const maxShown = 20
	list := func(name string, values ...float64) {
		if len(values) > 0 && len(values) <= maxShown {
			r.Printf("%-18s", name)
			for _, v := range values {
				r.Printf(" %.5g", v)
			}
			r.Printf("\n")
		}
	}
	e := fit.Estimates
	for i, v := range []*float64{e.Kappa, e.Omega, e.Alpha, e.Invariant} {
		if v != nil {
			list([]string{"kappa", "omega (dN/dS)", "alpha", "invariant share"}[i], *v)
		}
	}
	list("exchangeabilities", e.Exchange...)
	list("frequencies", e.Freqs...)
	list("rates", e.Rates...)
	list("rate weights", e.RateWeights...)
	list("profile weights", e.ProfileWeights...)
	list("tree length", fit.Tree.Length())

	for i, b := range fit.AtBound {
		if i == maxShown/2 {
			r.Printf("... and %d more estimates on a bound; see summary.json.\n", len(fit.AtBound)-i)
			break
		}
		r.Printf("On its %s bound: %s, at %.4g.\n", map[bool]string{false: "lower", true: "upper"}[b.Upper], b.Parameter, b.Value)
	}
}

// checkUnits catches a dated tree, on which the likelihood is flat.
func checkUnits(r *cli.Run, fit em.TreeResult) {
	const saturated = 2 // substitutions per letter
	if mean := fit.Tree.Length() / float64(len(fit.Tree.Nodes)); mean > saturated*float64(fit.Model.Alphabet().Width()) {
		r.Printf("Warning: The fixed branches are so long that the estimates mean little. They must be in substitutions per site, not in years.\n")
	}
}
