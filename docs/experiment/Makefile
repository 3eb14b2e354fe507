# Linear, clustered and RBF SVMs, side by side. To add a model, name it and give its options.
MODELS := linear clustered rbf
linear_options := --liblinear -s 2 -B 1
clustered_options := -k auto
rbf_options := -t 2 -c 16 -g 0.07

TRAIN := ../../data/letter.train
TEST := ../../data/letter.test

# bash's `time` measures each step. Its figure goes to a file, and the command's errors do not.
SHELL := bash
export TIMEFORMAT := %2R
timed = { time $(1) 2>&3; } 3>&2 2>$(2)

# The shell creates the target of a `>` even when the command fails. This has make remove it.
.DELETE_ON_ERROR:
# Keep the models, though they are only steps on the way.
.SECONDARY:
.PHONY: show clean

show: results/table.txt
	@cat $<

results/%.model: $(TRAIN) Makefile
	@mkdir -p results
	$(call timed,csvm-train -q $($*_options) $< $@,results/$*.train-time)

results/%.score: results/%.model $(TEST)
	$(call timed,csvm-predict $(TEST) $< results/$*.out >$@,results/$*.predict-time)

ROW := '%-10s %9s %9s %9s\n'
results/table.txt: $(MODELS:%=results/%.score)
	@printf $(ROW) model accuracy train/s predict/s >$@
	@for model in $(MODELS); do \
	    accuracy=$$(awk '/^Accuracy/ {print $$3}' results/$$model.score); \
	    printf $(ROW) $$model $$accuracy $$(cat results/$$model.{train,predict}-time); \
	done >>$@

clean:
	rm -rf results
