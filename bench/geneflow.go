package main

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// geneFlow times both models beside the same program with scalar kernels.
func geneFlow(b *bench) error {
	fast, err := b.build("geneflow")
	if err != nil {
		return err
	}
	scalar, err := b.build("geneflow", "purego")
	if err != nil {
		return err
	}
	for _, set := range []string{"sim_ils", "sim_gf"} {
		trees, err := b.data("genetrees/" + set + ".in.gz")
		if err != nil {
			return err
		}
		taxa, err := b.data("genetrees/" + set + ".tax")
		if err != nil {
			return err
		}
		for _, flags := range [][]string{{"--model", "aphid", "--intervals"}, {"--model", "integrated"}} {
			results, err := b.race(1, geneFlowCommand("ramus", fast, taxa, trees, flags...), geneFlowCommand("ramus, scalar", scalar, taxa, trees, flags...))
			if err != nil {
				return err
			}
			if err := noteGeneFlow(results); err != nil {
				return err
			}
			b.compare(fmt.Sprint(set, " ", flags), results...)
		}
	}
	return nil
}

// geneFlowScaling fits simulated sets of 5,000 and 100,000 loci.
func geneFlowScaling(b *bench) error {
	program, err := b.build("geneflow")
	if err != nil {
		return err
	}
	simulate, err := b.build("simulate")
	if err != nil {
		return err
	}
	byModel := map[string][]command{}
	models := []string{"aphid", "integrated"}
	for _, loci := range []int{5000, 100_000} {
		made, err := b.run(command{args: []string{simulate, "genetrees", "--loci", strconv.Itoa(loci), "--flow", "C-B=0.1", "--pulse-time", "0.35", "--seed", "1"}})
		if err != nil {
			return err
		}
		stem := filepath.Join(made.dir, "simulate-out", "genetrees")
		for _, model := range models {
			byModel[model] = append(byModel[model], geneFlowCommand(fmt.Sprint(loci, " loci"), program, stem+".tax", stem+".in", "--model", model))
		}
	}
	for _, model := range models {
		results, err := b.race(1, byModel[model]...)
		if err != nil {
			return err
		}
		if err := noteGeneFlow(results); err != nil {
			return err
		}
		b.compare(model, results...)
	}
	return nil
}

func geneFlowCommand(label, program, taxa, trees string, flags ...string) command {
	return command{label: label, args: append([]string{program, "--threads", "1", "--taxa", taxa, trees}, flags...)}
}

func noteGeneFlow(results []result) error {
	type summary struct {
		LogLikelihood float64 `json:"log_likelihood"`
		ConflictGF    float64 `json:"conflict_gf"`
	}
	for i, r := range results {
		s, err := readJSON[summary](r, "geneflow-out/summary.json")
		if err != nil {
			return err
		}
		results[i].note = fmt.Sprintf("lnL %.3f, conflict_gf %.4f", s.LogLikelihood, s.ConflictGF)
	}
	return nil
}
