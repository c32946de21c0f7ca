# Sourced by the scripts that test plug-ins, whose compilers each need an environment under .tools/.

testers=(pytest==9.2.0 pytest-xdist==3.9.0)

install() {
    [ -d ".tools/$1" ] || python3 -m venv ".tools/$1"
    # pip would uninstall the compiled build that CI puts on that path.
    env -u PYTHONPATH ".tools/$1/bin/python" -m pip install -q "${@:2}"
}

packages_of() { ".tools/$1/bin/python" -c 'import site; print(site.getsitepackages()[0])'; }

# TileLang imports PyTorch. PyPI's build for Linux serves too, but brings gigabytes of CUDA.
install_tilelang() {
    if [ ! -d .tools/tilelang ] && command -v micromamba >/dev/null; then
        micromamba create -q -y -p "$PWD/.tools/tilelang" -c conda-forge \
            python=3.11 pip 'pytorch=2.13.0=cpu_generic*'
    fi
    install tilelang -e . tilelang==0.1.16 "${testers[@]}" \
        'cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.2'
    cuda_home=$(packages_of tilelang)/nvidia/cu13
}

# After `install_tilelang`, whose packages serve where this environment has none of its own.
install_beside_pytorch() {
    [ -d ".tools/$1" ] || .tools/tilelang/bin/python -m venv ".tools/$1"
    packages_of tilelang >"$(packages_of "$1")/pytorch.pth"
    install "$@"
}

# The newest Python that Triton and JAX run on, with samebytes as the README installs it without IREE.
install_without_iree() {
    [ -d ".tools/$1" ] || micromamba create -q -y -p "$PWD/.tools/$1" -c conda-forge python=3.15.0 pip
    install "$@" librt==0.17.0
    install "$1" --no-deps -e .
}

# The packages of the first environment serve where the second has none of its own.
install_on_top_of() {
    [ -d ".tools/$2" ] || ".tools/$1/bin/python" -m venv ".tools/$2"
    echo "import site; site.addsitedir('$(packages_of "$1")')" >"$(packages_of "$2")/base.pth"
    install "${@:2}"
}
