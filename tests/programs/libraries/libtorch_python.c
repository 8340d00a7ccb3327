/* Stands in for PyTorch's library of that name, on Pythons for which the tests install no PyTorch. */
void *THPVariableClass, *ParameterClass;
