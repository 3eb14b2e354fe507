# Debian's svm-easy runs only in a folder laid out like LIBSVM's source tree.
set -e
for program in svm-train svm-predict svm-scale; do
    ln -s "$(command -v $program)" .
done
mkdir tools
cd tools
ln -s "$(command -v svm-grid)" grid.py
svm-easy ../train ../test
mv test.predict ../out
