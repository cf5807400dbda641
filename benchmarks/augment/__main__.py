from augment.parts import main

main()
